// Finds counterexamples that `tenon run` can set up.
#include "prover/kernels/counterexample.h"

#include <llvm/ADT/SetVector.h>

#include "dialect/queries.h"
#include "dispatcher/request.h"

namespace tenon::prover {

using Kind = SymbolInfo::Kind;

namespace {

int64_t unitSizeOf(ir::OperandOp operand) { return ir::bytesOf(operand.getType().getElement()); }

// Whether a branch or a choice depends on the alignment of one of the operand's rows.
bool branchesOnAlignment(ir::OperandOp operand) {
  llvm::SetVector<mlir::Operation*> reached;
  for (mlir::Operation* user : operand->getUsers()) {
    if (mlir::isa<ir::SubviewOp>(user)) reached.insert(user);
  }
  for (size_t next = 0; next < reached.size(); ++next) {
    mlir::Operation* op = reached[next];
    if (mlir::isa<mlir::scf::IfOp, mlir::scf::YieldOp, mlir::arith::SelectOp>(op)) return true;
    for (mlir::Operation* user : op->getUsers()) {
      if (!mlir::isa<ir::SubviewOp>(op) || mlir::isa<ir::SubviewOp, ir::AlignmentOp>(user)) reached.insert(user);
    }
  }
  return false;
}

}  // namespace

bool CounterexampleFinder::rulesOut(const Violation& violation) {
  const Answer answer = logic_.ask(violation.focus, violation.context);
  if (answer == Answer::Impossible) return true;
  const auto isSame = [&](const Finding& each) {
    return each.diagnostic.location == violation.diagnostic.location &&
           each.diagnostic.rule == violation.diagnostic.rule;
  };
  // An unrolled loop repeats its faults.
  if (llvm::any_of(findings, isSame) && !violation.explain) return false;
  const std::optional<Model> model =
      answer == Answer::Possible && isExplaining_ ? findSmallest(violation) : std::nullopt;
  if (model) {
    report(violation, *model);
    return false;
  }
  Diagnostic diagnostic = violation.diagnostic;
  if (answer == Answer::Unknown || isExplaining_) {
    diagnostic.message = concat("could not decide whether ", diagnostic.message, " (", nameOf(diagnostic.rule), ")");
    diagnostic.rule = Rule::Unproved;
    diagnostic.notes.push_back({diagnostic.location,
                                "products, divisions and bit operations of two variables, and long chains of choices, "
                                "are hard to reason about: make one "
                                "side a tuning value, or test the condition in the code"});
  }
  findings.push_back({std::move(diagnostic)});
  return false;
}

const std::vector<CounterexampleFinder::Placement>& CounterexampleFinder::placements() {
  if (!placements_.empty()) return placements_;
  for (ir::OperandOp operand : model_.operands) {
    if (ir::isLaterPlane(operand)) continue;
    const Storage storage = storageOf(operand);
    const int64_t size = unitSizeOf(operand);
    const int64_t step = storage.isTiled() ? kMatrixAlignment : size;
    const Term offset = logic_.fresh(Kind::Helper, {0, kBufferAlignment - step, step, 0});
    const auto outer = operand.getExtents().drop_back();
    Term hasRows = logic_.yes();
    Term hasOneRow = logic_.yes();
    for (const mlir::Value extent : outer) {
      hasRows = logic_.all({hasRows, logic_.less(logic_.no(), model_.termOf(extent))});
      hasOneRow = logic_.all({hasOneRow, logic_.equal(model_.termOf(extent), logic_.yes())});
    }
    const Term stride = outer.empty() ? logic_.no() : model_.termOf(operand.getStrides().back());
    Term real = logic_.number(size);
    for (int64_t bytes = 2 * size; bytes <= kBufferAlignment; bytes *= 2) {
      const Term holds =
          logic_.all({logic_.divides(bytes, offset), logic_.any({hasOneRow, logic_.divides(bytes / size, stride)})});
      real = logic_.terms.make(TermOp::Select, holds, logic_.number(bytes), real);
    }
    real = logic_.terms.make(TermOp::Select, hasRows, real, logic_.no());
    Term isReal = logic_.equal(model_.symbols().alignmentOf(operand), real);
    // The command line gives strides and offsets in whole blocks.
    const int64_t units = storage.isTiled() ? 1 : storage.blockUnits;
    isReal = logic_.all({isReal, logic_.divides(units, stride), logic_.divides(units * size, offset)});
    if (operand.isWritten() && !outer.empty()) {
      isReal = logic_.all({isReal, logic_.atMost(model_.termOf(operand.getExtents().back()), stride)});
    }
    placements_.push_back({operand, offset, isReal});
  }
  return placements_;
}

Storage CounterexampleFinder::storageOf(ir::OperandOp operand) const {
  const std::string& type = signature_.findParameter(operand.getName())->type;
  return program_.storageOf(instance_.types.contains(type) ? instance_.types.at(type) : type)
      .value_or(Storage{.unitBytes = 1});
}

std::optional<Model> CounterexampleFinder::findSmallest(const Violation& violation, int64_t least) {
  Contract& contract = model_.contract();
  std::vector<Term> real;
  std::vector<Term> plain;
  std::vector<Term> smallest;
  Term mentioned = logic_.yes();
  const auto mention = [&](Term symbol) {
    smallest.push_back(symbol);
    mentioned = logic_.all({mentioned, logic_.terms.make(TermOp::Fits, symbol)});
  };
  for (const Dimension& dimension : signature_.dimensions) {
    plain.push_back(logic_.less(logic_.no(), contract.symbol(dimension.name)));
    mention(contract.symbol(dimension.name));
  }
  for (const Parameter& parameter : signature_.parameters) {
    if (parameter.shape.empty() && llvm::is_contained(contract.symbols, parameter.name))
      mention(contract.symbol(parameter.name));
  }
  for (const Term size : smallest) {
    if (least > 1) plain.push_back(logic_.atMost(logic_.number(least), size));
  }
  plain.push_back(logic_.equal(contract.symbol("arch"), logic_.number(90)));
  if (llvm::is_contained(contract.symbols, kMultiprocessors))
    plain.push_back(logic_.equal(contract.symbol(kMultiprocessors), logic_.number(kUsualMultiprocessors)));
  const bool isAboutAlignment =
      llvm::any_of(logic_.symbolsOf(violation.focus), [&](Term each) { return model_.isAlignment(each); });
  for (auto [operand, offset, isReal] : placements()) {
    const Term alignment = model_.symbols().alignmentOf(operand);
    real.push_back(isReal);
    mention(offset);
    mentioned = logic_.all({mentioned, logic_.terms.make(TermOp::Fits, alignment)});
    // A base that is off makes every row so; a stride only some.
    if (isAboutAlignment) plain.push_back(logic_.any({logic_.divides(16, alignment), logic_.equal(offset, alignment)}));
    plain.push_back(logic_.equal(offset, logic_.no()));
    if (operand.getStrides().empty()) continue;
    const Term stride = model_.termOf(operand.getStrides().back());
    const Term length = model_.termOf(operand.getExtents().back());
    plain.push_back(logic_.atMost(length, stride));
    smallest.push_back(logic_.minus(stride, length));
    mentioned = logic_.all({mentioned, logic_.terms.make(TermOp::Fits, stride)});
  }
  for (const Term symbol : logic_.symbolsOf(logic_.all({violation.focus, violation.context}))) {
    if (logic_.infoOf(symbol).kind != Kind::Shape) smallest.push_back(symbol);
  }
  llvm::append_range(real, plain);
  return findModel(logic_.terms, logic_.complete({violation.context, violation.focus, mentioned}), real, smallest);
}

Term CounterexampleFinder::pin(const Model& model, const std::function<bool(Term)>& wanted) {
  Term pinned = logic_.yes();
  for (const auto& [number, value] : model) {
    const Term symbol = logic_.terms.symbol(number);
    if (wanted(symbol)) pinned = logic_.all({pinned, logic_.equal(symbol, logic_.number(value))});
  }
  return pinned;
}

Counterexample CounterexampleFinder::exampleOf(const Model& model, const Reading& read) {
  Contract& contract = model_.contract();
  Counterexample example{instance_};
  for (const auto& [number, value] : model) {
    const std::string name = contract.symbols[number];
    if (name == "arch" || (name == kMultiprocessors && value != kUsualMultiprocessors) ||
        signature_.hasDimension(name) || signature_.findParameter(name) != nullptr)
      example.values[name] = value;
    if (const SymbolInfo& info = logic_.infoOf(logic_.terms.symbol(number)); info.kind == Kind::Input) {
      auto load = info.origin.getDefiningOp()->getOperand(0).getDefiningOp<ir::LoadOp>();
      const ir::ViewShape shape = ir::shapeOf(load.getView());
      if (!shape.root->hasAttr(ir::kPlaneAttr)) example.fills.try_emplace(shape.name.str(), value);
    }
  }
  for (auto [operand, offset, isReal] : placements()) {
    const Storage storage = storageOf(operand);
    const auto values = [&](int64_t units) { return units / storage.blockUnits * storage.blockValues; };
    const std::string name = operand.getName().str();
    if (read(offset) != 0)
      example.offsets[name] = storage.isTiled() ? read(offset) : values(read(offset) / unitSizeOf(operand));
    if (operand.getStrides().empty()) continue;
    const int64_t stride = read(model_.termOf(operand.getStrides().back()));
    if (stride != read(model_.termOf(operand.getExtents().back()))) example.strides[name] = values(stride);
  }
  // The model has an input's signed value.
  for (auto& [name, value] : example.fills) {
    const std::string& type = signature_.findParameter(name)->type;
    const std::optional<Element> element =
        findElement(instance_.types.contains(type) ? instance_.types.at(type) : type);
    if (element && !isFloat(*element)) value = wrapTo(*element, value);
  }
  return example;
}

void CounterexampleFinder::addLarger(const Violation& violation) {
  // Two rounds of a loop, several, and more than most blocks have threads.
  for (const int64_t least : {2, 9, 300}) {
    const std::optional<Model> model = findSmallest(violation, least);
    if (!model) return;
    // The run will decide which element and which thread it is.
    Finding finding = findingOf(violation, *model);
    finding.diagnostic.message = violation.diagnostic.message;
    finding.counterexample.value().where.clear();
    finding.isExact = false;
    findings.back().larger.push_back(std::move(finding));
  }
}

Finding CounterexampleFinder::findingOf(const Violation& violation, const Model& model) {
  std::vector<std::optional<int64_t>> inputs(model_.contract().symbols.size(), 0);
  for (const auto& [number, value] : model) inputs[number] = value;
  std::vector<std::optional<int64_t>> values;
  const auto valueOf = [&](Term term) {
    if (static_cast<size_t>(term) >= values.size()) values = evaluateAll(logic_.terms.nodes(), inputs);
    return values[term];
  };
  const Reading read = [&](Term term) { return valueOf(term).value_or(0); };

  Finding finding{violation.diagnostic, exampleOf(model, read), violation.isExact};
  Counterexample& example = *finding.counterexample;
  const Term whole = logic_.all({violation.focus, violation.context});
  const std::vector<Term> symbols = logic_.symbolsOf(whole);
  const auto count = [&](Kind kind) {
    return llvm::count_if(symbols, [&](Term each) { return logic_.infoOf(each).kind == kind; });
  };
  // One value fills an input, so two of its elements may need more than a command line can say.
  if (count(Kind::Opaque) > 0 || count(Kind::Input) > std::ssize(example.fills)) finding.isExact = false;
  // A row's alignment is known only from below, so a branch on it may go the other way in a run.
  if (llvm::any_of(model_.operands, branchesOnAlignment)) finding.isExact = false;
  for (const Placement& placement : placements()) finding.isExact = finding.isExact && read(placement.isReal) == 1;
  if (count(Kind::Thread) > 0) example.where["thread"] = read(model_.symbols().thread());
  for (int axis = 0; axis < 3; ++axis) {
    if (read(model_.symbols().block(axis)) != 0)
      example.where[concat("block.", "xyz"[axis])] = read(model_.symbols().block(axis));
  }

  std::vector<std::string> shown;
  for (const auto& [name, term] : violation.values) {
    if (const std::optional<int64_t> value = valueOf(term)) shown.push_back(concat(name, " = ", *value));
  }
  Diagnostic& diagnostic = finding.diagnostic;
  if (!shown.empty() && diagnostic.rule == Rule::ContractMismatch && !diagnostic.notes.empty()) {
    diagnostic.notes.front().message += concat("; ", join(shown), shown.size() == 1 ? " breaks it" : " break it");
  } else if (!shown.empty()) {
    diagnostic.message += ": " + join(shown);
  }
  if (violation.explain) violation.explain(diagnostic, read);
  return finding;
}

}  // namespace tenon::prover
