// Builds the model in one walk, and settles on the way what the ranges can.
#include "prover/kernels/kernel_model.h"

#include <set>

#include "dialect/clusters.h"
#include "dialect/queries.h"
#include "prover/kernels/cycles.h"
#include "prover/kernels/effects.h"
#include "prover/kernels/prepare.h"

namespace tenon::prover {

namespace scf = mlir::scf;
using Kind = SymbolInfo::Kind;

namespace {

int64_t elementSizeOf(mlir::Value view) { return ir::bytesOf(mlir::cast<ir::ViewType>(view.getType()).getElement()); }

bool isInput(mlir::Value value) {
  auto cast = value.getDefiningOp<mlir::arith::IndexCastOp>();
  auto load = cast ? cast.getIn().getDefiningOp<ir::LoadOp>() : nullptr;
  return load && ir::isConstant(ir::shapeOf(load.getView()).root);
}

// On each axis of the row's array. The distributed arrays of all clusters count as one, with three more axes in front.
std::vector<Term> indicesOf(KernelModel& model, mlir::Value row, Term column) {
  std::vector<Term> indices{column};
  for (; auto subview = row.getDefiningOp<ir::SubviewOp>(); row = subview.getView()) {
    indices.insert(indices.begin(), model.termOf(subview.getIndex()));
  }
  if (ir::isDistributed(row.getDefiningOp()))
    std::ranges::copy(model.cluster(), std::inserter(indices, indices.begin()));
  return indices;
}

}  // namespace

std::vector<scf::ForOp> loopsAround(mlir::Operation* op) {
  std::vector<scf::ForOp> loops;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop; loop = loop->getParentOfType<scf::ForOp>())
    loops.push_back(loop);
  std::ranges::reverse(loops);
  return loops;
}

KernelModel::KernelModel(mlir::func::FuncOp kernel)
    : FactWalk(kernel), expand_(logic_, [this](Term symbol) {
        const auto meaning = meanings_.find(symbol);
        return meaning == meanings_.end() ? symbol : meaning->second;
      }) {
  logic_.infoOf(symbols().thread()).kind = Kind::Thread;
  for (int axis = 0; axis < 3; ++axis) logic_.infoOf(symbols().block(axis)).kind = Kind::Block;
  const auto noteOrigin = [&](mlir::Value value) {
    if (!Symbols::isTracked(value) || terms()[symbols()[value]].op != TermOp::Symbol) return;
    SymbolInfo& info = logic_.infoOf(symbols()[value]);
    if (info.kind != Kind::Opaque || info.origin) return;
    info.origin = value;
    if (isInput(value)) info.kind = Kind::Input;
  };
  // An op's own results come after what is inside it, as they do in Symbols.
  kernel.walk([&](mlir::Operation* op, const mlir::WalkStage& stage) {
    if (auto loop = mlir::dyn_cast<scf::ForOp>(op); loop && stage.isBeforeAllRegions())
      llvm::for_each(loop.getBody()->getArguments(), noteOrigin);
    if (stage.isAfterAllRegions()) llvm::for_each(op->getResults(), noteOrigin);
  });
  guards_[&kernel.getBody().front()] = logic_.yes();
  run();
  inheritAlignments();
}

bool KernelModel::isInside(Term symbol, scf::ForOp loop) {
  const mlir::Value origin = logic_.infoOf(symbol).origin;
  return origin && !loop.isDefinedOutsideOfLoop(origin);
}

// A substitution can give a thread, a block or a round any value, so their own bounds must be part of the condition.
Term KernelModel::whereReached(mlir::Operation* op, Term fact) {
  Term exists = logic_.atMost(logic_.no(), symbols().thread());
  for (int axis = 0; axis < 3; ++axis) exists = logic_.all({exists, logic_.atMost(logic_.no(), symbols().block(axis))});
  for (const scf::ForOp loop : loopsAround(op))
    exists = logic_.all({exists, logic_.atMost(logic_.no(), roundOf(loop))});
  return logic_.implies(logic_.all({exists, pathOf(op)}), fact);
}

std::array<Term, 3> KernelModel::cluster() {
  const Term size = logic_.number(ir::clusterSizeOf(kernel()));
  return {terms().make(TermOp::Div, symbols().block(0), size), symbols().block(1), symbols().block(2)};
}

Term KernelModel::roundCountOf(scf::ForOp loop) {
  const Term length = logic_.minus(termOf(loop.getUpperBound()), termOf(loop.getLowerBound()));
  return terms().make(TermOp::Max, logic_.no(), terms().make(TermOp::CeilDiv, length, termOf(loop.getStep())));
}

void KernelModel::need(Obligation obligation) {
  ++obligationCount;
  if (facts().decide(obligation.holds) == true) return;
  obligation.holds = expand(obligation.holds);
  for (auto& [name, term] : obligation.values) term = expand(term);
  obligation.path = pathOf(obligation.op);
  for (mlir::Operation* op = obligation.op; op != kernel(); op = op->getParentOp())
    obligation.path = logic_.all({obligation.path, exits_.lookup_or(op->getBlock(), logic_.yes())});
  obligations.push_back(std::move(obligation));
}

// What each round adds to a carried value, if that is the same in all of them.
std::optional<Term> KernelModel::incrementOf(scf::ForOp loop, mlir::BlockArgument value) {
  const auto isFixed = [&](Term term) {
    return llvm::none_of(logic_.symbolsOf(term), [&](Term each) { return isInside(each, loop); });
  };
  Term increment = logic_.no();
  for (Term term = symbols()[loop.getTiedLoopYieldedValue(value)->get()]; term != symbols()[value];) {
    const TermNode node = terms()[term];
    if (node.op == TermOp::Add && isFixed(node.a)) {
      increment = logic_.plus(increment, node.a);
      term = node.b;
    } else if ((node.op == TermOp::Add || node.op == TermOp::Sub) && isFixed(node.b)) {
      increment = terms().make(node.op, increment, node.b);
      term = node.a;
    } else {
      return std::nullopt;
    }
  }
  return expand(increment);
}

void KernelModel::enterLoop(scf::ForOp loop) {
  const Term round = rounds_[loop] = logic_.fresh(Kind::Round, Range::between(0, kInfinity), loop.getInductionVar());
  const Term index = logic_.plus(termOf(loop.getLowerBound()), logic_.times(termOf(loop.getStep()), round));
  meanings_[symbols()[loop.getInductionVar()]] = index;
  const Term guard = logic_.all({guardOf(loop), logic_.less(index, termOf(loop.getUpperBound()))});
  guards_[loop.getBody()] = guard;
  for (const mlir::BlockArgument value : loop.getRegionIterArgs()) {
    if (!Symbols::isTracked(value)) continue;
    const Term first = termOf(loop.getTiedLoopInit(value)->get());
    ClosedForm after;
    if (const std::optional<Term> increment = value.getType().isIndex() ? incrementOf(loop, value) : std::nullopt) {
      after = [&, increment](Term rounds) { return logic_.plus(first, logic_.times(*increment, rounds)); };
    } else {
      after = findCycle(*this, loop, value);
    }
    if (after) {
      meanings_[symbols()[value]] = after(round);
      meanings_[symbols()[loop.getTiedLoopResult(value)]] = after(roundCountOf(loop));
    } else if (value.getType().isIndex()) {
      carried.push_back(value);
    }
  }
}

// As `tenon.alignment` defines it. That of a part of an operand is opaque, but no less than that of the whole.
Term KernelModel::alignmentTermOf(mlir::Value view) {
  if (const auto* known = alignments_.find(view); known != alignments_.end()) return known->second;
  const ir::ViewShape shape = ir::shapeOf(view);
  Term alignment = 0;
  if (mlir::isa<ir::SharedOp>(shape.root)) {
    std::vector<Term> steps{logic_.no()};
    for (mlir::Value part = view; auto subview = part.getDefiningOp<ir::SubviewOp>(); part = subview.getView()) {
      const Term stride = termOf(ir::shapeOf(subview.getView()).strides.front());
      steps[0] = logic_.plus(steps[0], logic_.times(termOf(subview.getIndex()), stride));
    }
    for (const auto& [stride, extent] : llvm::zip(shape.strides, shape.extents)) {
      steps.push_back(
          terms().make(TermOp::Select, logic_.less(logic_.yes(), termOf(extent)), termOf(stride), logic_.no()));
    }
    const int64_t size = elementSizeOf(view);
    alignment = logic_.number(size);
    for (int64_t bytes = 2 * size; bytes <= 16; bytes *= 2) {
      Term holds = logic_.yes();
      for (const Term step : steps) holds = logic_.all({holds, logic_.divides(bytes / size, step)});
      alignment = terms().make(TermOp::Select, holds, logic_.number(bytes), alignment);
    }
    for (const mlir::Value extent : shape.extents.drop_back())
      alignment = terms().make(TermOp::Select, logic_.less(logic_.no(), termOf(extent)), alignment, logic_.no());
  } else if (auto subview = view.getDefiningOp<ir::SubviewOp>()) {
    alignmentTermOf(subview.getView());
    alignment = logic_.fresh(Kind::Helper, Range::between(0, INT64_MAX), view);
  } else {
    alignment = symbols().alignmentOf(mlir::cast<ir::OperandOp>(shape.root));
  }
  return alignments_[view] = alignment;
}

bool KernelModel::isAlignment(Term term) const {
  return llvm::any_of(alignments_, [&](const auto& entry) { return entry.second == term; });
}

void KernelModel::inheritAlignments() {
  std::set<int64_t> divisors{2, 4, 8, 16};
  for (const TermNode& node : terms().nodes()) {
    if (node.op == TermOp::Mod && terms().constantOf(node.b) > 0 && isAlignment(node.a))
      divisors.insert(terms()[node.b].value);
  }
  for (const auto& [view, alignment] : alignments_) {
    auto subview = view.getDefiningOp<ir::SubviewOp>();
    if (!subview || mlir::isa<ir::SharedOp>(ir::shapeOf(view).root)) continue;
    for (const int64_t bytes : divisors) {
      const Term inherited = logic_.implies(logic_.divides(bytes, alignments_.lookup(subview.getView())),
                                            logic_.divides(bytes, alignment));
      logic_.infoOf(alignment).axioms.push_back(inherited);
    }
  }
}

void KernelModel::needInside(mlir::Operation& op, mlir::Value view, mlir::Value index, int64_t count) {
  const ir::ViewShape shape = ir::shapeOf(view);
  const Term first = symbols()[index];
  const Term extent = symbols()[shape.extents.front()];
  const Term holds =
      logic_.all({logic_.atMost(logic_.no(), first), logic_.atMost(logic_.plus(first, logic_.number(count)), extent)});
  const std::string what = count == 1 ? "this index" : concat("this packet of ", count, " elements");
  need({&op,
        Rule::OutOfBounds,
        holds,
        concat(what, " can lie outside ", shape.name.str()),
        {{"index", first}, {"extent", extent}}});
}

void KernelModel::access(mlir::Operation& op, const ir::ViewAccess& access) {
  const auto [kind, view, position, count, firstRow, firstColumn, rows] = access;
  if (access.isTile()) {
    if (ir::isConstant(ir::shapeOf(view).root)) return;
    std::vector<Term> indices = indicesOf(*this, view, termOf(firstRow));
    indices.push_back(termOf(firstColumn));
    accesses[ir::shapeOf(view).root].push_back({&op, kind, std::move(indices), count, rows});
    return;
  }
  const mlir::Value index = position != nullptr ? position->get() : nullptr;
  if (index) needInside(op, view, index, count);
  const ir::ViewShape shape = ir::shapeOf(view);
  if (const int64_t bytes = count * elementSizeOf(view); index && count > 1) {
    const int64_t unit = std::min(bytes, ir::kBulkAlignment);
    const Term row = alignmentOf(view) % unit == 0 ? logic_.yes() : logic_.divides(unit, alignmentTermOf(view));
    need({&op,
          Rule::Misaligned,
          logic_.all({logic_.divides(unit / elementSizeOf(view), symbols()[index]), row}),
          concat("this access of ", bytes, " bytes to ", shape.name.str(), " can be misaligned"),
          {{"index", symbols()[index]}}});
  }
  if (ir::isConstant(shape.root)) return;
  if (kind != Touch::Kind::Hint)
    accesses[shape.root].push_back({&op, kind, indicesOf(*this, view, index ? termOf(index) : logic_.no()), count});
}

void KernelModel::enter(mlir::Operation& op) {
  expectModelled(op);
  if (auto require = mlir::dyn_cast<ir::RequireOp>(op)) {
    // The dispatcher's predicates are obligations of the whole request, whether or not a thread comes here.
    if (isDispatched(require)) return;
    Obligation obligation{&op, findRule(require.getRule()).value_or(Rule::Assertion)};
    std::vector<Term> values;
    for (const auto& [name, value] : llvm::zip(require.getPredicate().getVariables(), require.getValues())) {
      values.push_back(obligation.values.emplace_back(name.str(), symbols()[value]).second);
    }
    obligation.holds = terms().import(totalFormulaOf(require.getPredicate()), values);
    need(std::move(obligation));
  } else if (auto subview = mlir::dyn_cast<ir::SubviewOp>(op)) {
    needInside(op, subview.getView(), subview.getIndex(), 1);
  } else if (auto instruction = mlir::dyn_cast<ir::Instruction>(op)) {
    for (const ir::ViewAccess& each : instruction.getViewAccesses()) access(op, each);
    if (instruction.getScope() != ir::Scope::Thread) collectives.push_back(&op);
  } else if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
    enterLoop(loop);
  } else if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
    const Term condition = termOf(branch.getCondition());
    const Term outer = guardOf(&op);
    guards_[branch.thenBlock()] = logic_.all({outer, condition});
    guards_[branch.elseBlock()] = logic_.all({outer, logic_.negate(condition)});
  } else if (auto around = mlir::dyn_cast<scf::ForOp>(op.getParentOp()); around && mlir::isa<scf::YieldOp>(op)) {
    const Term index = symbols()[around.getInductionVar()];
    const Term step = symbols()[around.getStep()];
    need({&op,
          Rule::Overflow,
          terms().make(TermOp::Fits, logic_.plus(index, step)),
          "the loop's variable can leave 64 bits at its last step",
          {{"variable", index}, {"step", step}}});
  }
}

const Formula& KernelModel::totalFormulaOf(ir::PredicateAttr predicate) {
  Formula& formula = totalFormulas_[predicate];
  if (formula.empty()) formula = definedAndTrue(predicate.getFormula());
  return formula;
}

void KernelModel::locateInput(mlir::Value value) {
  const Term symbol = symbols()[value];
  if (terms()[symbol].op != TermOp::Symbol || logic_.infoOf(symbol).origin != value) return;
  auto load = value.getDefiningOp()->getOperand(0).getDefiningOp<ir::LoadOp>();
  logic_.infoOf(symbol).operand = ir::shapeOf(load.getView()).root;
  logic_.infoOf(symbol).cell = indicesOf(*this, load.getView(), termOf(load.getIndex()));
}

// Each lane below this one adds something within the range that all lanes have here.
void KernelModel::boundScan(ir::WarpScanOp scan) {
  const Range each = facts().range(symbols()[scan.getValue()]);
  const Term result = symbols()[scan];
  const Term below = logic_.minus(result, termOf(scan.getValue()));
  const Term lane = terms().make(TermOp::Mod, symbols().thread(), logic_.number(32));
  const auto times = [&](Wide bound) { return logic_.times(logic_.number(static_cast<int64_t>(bound)), lane); };
  const auto isSmall = [](Wide bound) { return Range::exactly(bound).fits(40); };
  const Term bounds = logic_.all({isSmall(each.lo) ? logic_.atMost(times(each.lo), below) : logic_.yes(),
                                  isSmall(each.hi) ? logic_.atMost(below, times(each.hi)) : logic_.yes()});
  logic_.infoOf(result).axioms.push_back(whereReached(scan, bounds));
  if (each.lo >= 0) rising.insert(result);
}

void KernelModel::leave(mlir::Operation& op) {
  if (auto operand = mlir::dyn_cast<ir::OperandOp>(op)) {
    operands.push_back(operand);
    const Term alignment = symbols().alignmentOf(operand);
    logic_.infoOf(alignment).axioms.push_back(logic_.divides(elementSizeOf(operand), alignment));
    const int64_t size = elementSizeOf(operand);
    for (int64_t bytes = 2 * size; operand->hasAttr(ir::kPlaneAttr) && bytes <= kMatrixAlignment; bytes *= 2) {
      const Term inStep = logic_.any({logic_.atMost(termOf(operand.getExtents().drop_back().back()), logic_.number(1)),
                                      logic_.divides(bytes / size, termOf(operand.getStrides().back()))});
      const Term axiom = logic_.implies(inStep, logic_.divides(bytes, alignment));
      logic_.infoOf(alignment).axioms.push_back(axiom);
    }
  } else if (auto alignment = mlir::dyn_cast<ir::AlignmentOp>(op)) {
    const Term meaning = alignmentTermOf(alignment.getView());
    meanings_[symbols()[alignment]] = meaning;
  } else if (ir::sharingOf(&op) == ir::Sharing::Exchanged && Symbols::isTracked(op.getResult(0))) {
    const Term result = symbols()[op.getResult(0)];
    logic_.infoOf(result).axioms.push_back(logic_.within(result, facts().range(result)));
  } else if (auto scan = mlir::dyn_cast<ir::WarpScanOp>(op); scan && Symbols::isTracked(scan)) {
    boundScan(scan);
  } else if (auto loop = mlir::dyn_cast<scf::ForOp>(op); loop && ir::isUnbounded(loop)) {
    for (ir::StopIfOp stop : loop.getOps<ir::StopIfOp>()) {
      if (!stop.stopsLoop()) continue;
      const Term hasStopped = termOf(loop.getTiedLoopResult(mlir::cast<mlir::BlockArgument>(stop.getCondition())));
      exits_[op.getBlock()] = logic_.all({exits_.lookup_or(op.getBlock(), logic_.yes()), hasStopped});
    }
  } else if (mlir::isa<mlir::arith::IndexCastOp>(op) && isInput(op.getResult(0))) {
    locateInput(op.getResult(0));
  } else if (auto launch = mlir::dyn_cast<ir::LaunchOp>(op)) {
    threads_ = termOf(launch.getThreads());
    isLaunched_ = logic_.less(symbols().thread(), threads_);
    for (int axis = 0; axis < 3; ++axis) {
      isLaunched_ = logic_.all({isLaunched_, logic_.less(symbols().block(axis), termOf(launch.getOperand(axis)))});
    }
  }
}

}  // namespace tenon::prover
