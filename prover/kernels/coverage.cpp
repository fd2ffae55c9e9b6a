// Proves that an element has a writer.
//
// "For every element some thread writes it" is too hard as one query. So each write's indices are inverted, which
// names a writer for every element, and the solver only checks that one of these does write it. Where that fails, an
// element for which the solver finds no writer at all is an error, and anything else is for the simulator to
// confirm, or stays a warning.
#include "dialect/clusters.h"
#include "dialect/queries.h"
#include "prover/kernels/checks.h"
#include "prover/kernels/footprint.h"
#include "prover/kernels/inverse.h"
#include "prover/kernels/ordering.h"
#include "prover/kernels/prepare.h"
#include "prover/kernels/second_thread.h"

namespace tenon::prover {
namespace {

using Kind = SymbolInfo::Kind;

// How many elements are tried for one without a writer.
constexpr int kRefutations = 4;

class Coverage {
 public:
  Coverage(KernelModel& model, CounterexampleFinder& finder, Term isSafe, mlir::Operation* root)
      : model_(model),
        logic_(model.logic()),
        finder_(finder),
        isSafe_(isSafe),
        ordering_(model),
        root_(root),
        accesses_(model.accesses[root]),
        cell_(makeCell(logic_, root)) {
    if (ir::isOfBlock(root) && !isSlot(root)) findCommonGuard();
    if (!isSlot(root)) return;
    for (const mlir::scf::ForOp loop : loopsAround(root)) ownRounds_.push_back(model.roundOf(loop));
    logic_.flatten(model.guardOf(root), commonGuard_);
  }

  void checkReads() {
    // Reads with the same loops around them and the same writes before them share a query.
    llvm::MapVector<std::pair<mlir::Operation*, int>, std::vector<const Touch*>> groups;
    int writes = 0;
    for (const Touch& access : accesses_) {
      if (!access.reads()) ++writes;
      if (access.reads()) groups[{access.op->getParentOfType<mlir::scf::ForOp>(), writes}].push_back(&access);
    }
    for (const auto& group : groups) {
      const std::vector<const Touch*>& reads = group.second;
      ++model_.obligationCount;
      const Term context = logic_.all({model_.isLaunched(), isSafe_});
      const Term isUnwritten = logic_.negate(isWrittenByGuess(reads.front()->op, /*mayCarry=*/false));
      const auto isWritten = [&](Term mayRead) {
        const auto excludes = [&](Term read) {
          return logic_.askNear(logic_.all({read, isUnwritten}), context) == Answer::Impossible;
        };
        return (!commonGuard_.empty() && excludes(logic_.lighten(mayRead))) || excludes(mayRead);
      };
      if (llvm::all_of(footprintOf(model_, reads, Moment().as, cell_), isWritten)) continue;
      Term isRead = logic_.no();
      std::vector<Term> each;
      for (const Touch* read : reads) {
        each.push_back(logic_.all({model_.guardOf(read->op), covers(logic_, *read, Moment().as, cell_)}));
        isRead = logic_.any({isRead, each.back()});
      }
      const auto describe = [](const Touch& read, const std::string& what) {
        return ir::diagnose(Rule::Uninitialized, read.op->getLoc(), what + " can be read before it is written");
      };
      Violation violation{isRead, context, describe(*reads.front(), name())};
      violation.explain = [&](Diagnostic& diagnostic, const Reading& read) {
        const auto found = llvm::find_if(each, [&](Term term) { return read(term) == 1; });
        diagnostic = describe(*reads[found == each.end() ? 0 : found - each.begin()], describeCell(root_, cell_, read));
      };
      decide(std::move(violation), reads.front()->op);
    }
  }

  void checkWhole(ir::OperandOp operand) {
    ++model_.obligationCount;
    Term isInside = logic_.yes();
    for (const auto& [index, extent] : llvm::zip(cell_, operand.getExtents())) {
      isInside = logic_.all({isInside, logic_.atMost(logic_.no(), index), logic_.less(index, model_.termOf(extent))});
    }
    const auto describe = [&](const std::string& what) {
      return ir::diagnose(Rule::UnwrittenOutput, root_->getLoc(), what + " can be left unwritten");
    };
    Violation violation{isInside, logic_.yes(), describe("an element of " + name())};
    violation.explain = [&](Diagnostic& diagnostic, const Reading& read) {
      diagnostic = describe(describeCell(root_, cell_, read));
    };
    decide(std::move(violation), nullptr);
  }

 private:
  std::string name() const { return ir::shapeOf(root_->getResult(0)).name.str(); }

  std::vector<Term> unknownsOf(const Touch& write) {
    std::vector<Term> unknowns{model_.symbols().thread()};
    for (int axis = 0; axis < 3 && !ir::isOfBlock(root_); ++axis) unknowns.push_back(model_.symbols().block(axis));
    for (const mlir::scf::ForOp loop : loopsAround(write.op)) {
      if (!llvm::is_contained(ownRounds_, model_.roundOf(loop))) unknowns.push_back(model_.roundOf(loop));
    }
    return unknowns;
  }

  // The indices, then each test for equality on the way to the write, such as `lane == 0`. A test such as
  // `lane % 4 < 1` comes first, as it takes a digit out of the indices.
  std::vector<std::pair<Term, Term>> equationsOf(const Touch& write) {
    std::vector<std::pair<Term, Term>> equations;
    for (const auto& [index, wanted] : llvm::zip(write.indices, cell_)) equations.emplace_back(index, wanted);
    for (Term guard = model_.guardOf(write.op);; guard = logic_.terms[guard].a) {
      if (isSlot(root_) && guard == model_.guardOf(root_)) return equations;
      const bool isLast = logic_.terms[guard].op != TermOp::And;
      for (std::vector<Term> parts{isLast ? guard : logic_.terms[guard].b}; !parts.empty() && equations.size() < 32;) {
        const TermNode node = logic_.terms[parts.back()];
        parts.pop_back();
        if (node.op == TermOp::And) parts.insert(parts.end(), {node.a, node.b});
        if (node.op == TermOp::Equal) equations.emplace_back(logic_.minus(node.a, node.b), logic_.no());
        if (node.op == TermOp::Less && logic_.terms[node.a].op == TermOp::Mod && node.b == logic_.number(1))
          equations.emplace(equations.begin(), node.a, logic_.no());
      }
      if (isLast) return equations;
    }
  }

  // A write to `y[order[i]]` under the test `places[order[i]] == i` is that of `i = places[cell]`. So in its equations,
  // an input that the write's own indices select becomes the one that the cell selects.
  void readAtCell(const Touch& write, std::vector<std::pair<Term, Term>>& equations) {
    Substitution atCell(logic_, [&](Term symbol) {
      const SymbolInfo& info = logic_.infoOf(symbol);
      std::vector<Term> cell;
      for (const Term index : info.cell) {
        const auto axis = llvm::find(write.indices, index);
        if (axis == write.indices.end()) return symbol;
        cell.push_back(cell_[axis - write.indices.begin()]);
      }
      if (cell.empty()) return symbol;
      const auto [entry, isNew] = inputsAtCell_.try_emplace({info.operand, cell});
      if (isNew) {
        entry->second = logic_.fresh(Kind::Input, {}, info.origin);
        logic_.infoOf(entry->second).operand = info.operand;
        logic_.infoOf(entry->second).cell = cell;
      }
      return entry->second;
    });
    for (auto& equation : equations) equation.first = atCell(equation.first);
  }

  // The conditions on the way to the write.
  std::vector<Term> factsAt(const Touch& write) {
    std::vector<Term> facts{model_.guardOf(write.op)};
    for (size_t i = 0; i < facts.size() && facts.size() < 256; ++i) {
      const TermNode node = logic_.terms[facts[i]];
      if (node.op == TermOp::And) facts.insert(facts.end(), {node.a, node.b});
    }
    return facts;
  }

  // The conditions of the whole block that all accesses are under.
  void findCommonGuard() {
    if (!accesses_.empty()) logic_.flatten(model_.guardOf(accesses_.front().op), commonGuard_);
    std::erase_if(commonGuard_, [&](Term condition) {
      return !llvm::all_of(logic_.symbolsOf(condition),
                           [&](Term symbol) { return isSharedByTeam(model_, symbol, model_.kernel(), 0); });
    });
    for (const Touch& access : accesses_) {
      std::vector<Term> own;
      if (!commonGuard_.empty()) logic_.flatten(model_.guardOf(access.op), own);
      std::erase_if(commonGuard_, [&](Term condition) { return !llvm::is_contained(own, condition); });
    }
  }

  Term ownPathOf(const Touch& write) {
    if (commonGuard_.empty()) return model_.pathOf(write.op);
    std::vector<Term> conditions = commonGuard_;
    logic_.flatten(model_.guardOf(write.op), conditions);
    Term path = model_.isLaunched();
    for (const Term each : llvm::drop_begin(conditions, commonGuard_.size())) path = logic_.all({path, each});
    return path;
  }

  // That this writer exists, writes the cell, and does so before `reader` if there is one. A write that comes earlier
  // in the program happens before the read, or else the two race.
  Term writes(const Touch& write, const Moment& writer, mlir::Operation* reader) {
    Term result = logic_.all({writer.as(ownPathOf(write)), covers(logic_, write, writer.as, cell_)});
    for (const Term unknown : unknownsOf(write))
      result = logic_.all({result, logic_.atMost(logic_.no(), writer.as(unknown))});
    return reader != nullptr ? logic_.all({result, ordering_.precedes(writer, {reader})}) : result;
  }

  // A guess names quotients and remainders outright, which spares the solver dividing what was just put together.
  Term areDigitsRight(const std::map<Term, Term>& guess, Substitution& writer) {
    Term result = logic_.yes();
    for (const auto& [term, value] : guess) {
      const TermNode node = logic_.terms[term];
      if (node.op == TermOp::Symbol) continue;
      const Term remainder =
          logic_.minus(writer(node.a), logic_.times(node.b, writer(logic_.terms.make(TermOp::Div, node.a, node.b))));
      result = logic_.all({result, logic_.atMost(logic_.no(), remainder), logic_.less(remainder, node.b),
                           node.op == TermOp::Mod ? logic_.equal(remainder, value) : logic_.yes()});
    }
    return result;
  }

  // What the indices leave open is 0, or else as it is for the reader.
  std::vector<std::map<Term, Term>> guessWriters(const Touch& write, mlir::Operation* reader, bool mayCarry) {
    const std::vector<Term> unknowns = unknownsOf(write);
    std::vector<std::map<Term, Term>> guesses;
    std::vector<std::pair<Term, Term>> equations = equationsOf(write);
    if (followsInputs(logic_, {&write, 1})) readAtCell(write, equations);
    for (const std::map<Term, Term>& solved : invert(logic_, unknowns, equations, factsAt(write), mayCarry)) {
      for (const bool isAsReader : {false, true}) {
        std::map<Term, Term> guess = solved;
        for (const Term unknown : unknowns) {
          const bool isShared =
              reader != nullptr && llvm::is_contained(logic_.symbolsOf(model_.pathOf(reader)), unknown);
          guess.try_emplace(unknown, isAsReader && isShared ? unknown : logic_.no());
        }
        if (!llvm::is_contained(guesses, guess)) guesses.push_back(std::move(guess));
      }
    }
    return guesses;
  }

  Term isWrittenByGuess(mlir::Operation* reader, bool mayCarry) {
    std::map<std::map<Term, Term>, Substitution> writers;  // two writes by one writer share its opaque values
    Term result = logic_.no();
    for (const Touch& write : accesses_) {
      if (write.reads()) continue;
      for (const std::map<Term, Term>& guess : guessWriters(write, reader, mayCarry)) {
        const auto rule = [this, guess](Term symbol) -> std::optional<Term> {
          if (guess.contains(symbol)) return guess.at(symbol);
          const Kind kind = logic_.infoOf(symbol).kind;
          const bool isShared = ir::isOfBlock(root_)
                                    ? isSharedByTeam(model_, symbol, isSlot(root_) ? root_ : model_.kernel(), 0)
                                    : kind == Kind::Shape || kind == Kind::Block;
          return isShared ? std::optional(symbol) : std::nullopt;
        };
        const auto [entry, isNew] = writers.try_emplace(guess, logic_, rule);
        Substitution& writer = entry->second;
        linkOpaqueValues(model_, writer);
        for (const auto& [term, value] : guess) {
          if (isNew) writer.preset(term, value);
        }
        result = logic_.any(
            {result, logic_.all({areDigitsRight(guess, writer), writes(write, {write.op, std::ref(writer)}, reader)})});
      }
    }
    return result;
  }

  bool refute(Violation violation, mlir::Operation* reader) {
    Substitution secondThread = makeSecondThread(model_, /*isInSameBlock=*/ir::isOfBlock(root_));
    Term isWritten = logic_.no();
    for (const Touch& write : accesses_) {
      if (!write.reads())
        isWritten = logic_.any({isWritten, writes(write, {write.op, std::ref(secondThread)}, reader)});
    }
    for (const Term round : ownRounds_) isWritten = logic_.all({isWritten, logic_.equal(round, secondThread(round))});
    const auto isOfRequest = [&](Term symbol) {
      return logic_.infoOf(symbol).kind == Kind::Shape || llvm::is_contained(cell_, symbol);
    };
    std::optional<Model> first;
    const Term context = violation.context;
    for (int attempt = 0; attempt < kRefutations; ++attempt) {
      const std::optional<Model> model = finder_.findSmallest(violation);
      if (!model) break;
      if (!first) first = model;
      if (logic_.ask(isWritten, finder_.pin(*model, [](Term) { return true; })) == Answer::Impossible) {
        finder_.report(violation, *model);
        return true;
      }
      const Term tried = finder_.pin(*model, [&](Term symbol) {
        return isOfRequest(symbol) && llvm::is_contained(logic_.symbolsOf(violation.focus), symbol);
      });
      violation.context = logic_.all({violation.context, logic_.negate(tried)});
    }
    // Whether the element is written may depend on the data, which only a run can tell.
    violation.context = context;
    violation.isExact = false;
    if (first) finder_.report(violation, *first);
    return first.has_value();
  }

  void decide(Violation violation, mlir::Operation* reader) {
    const Violation anywhere = violation;
    Answer answer = Answer::Possible;
    for (const bool mayCarry : {false, true}) {
      if (answer != Answer::Possible) break;
      violation.focus = logic_.all({violation.focus, logic_.negate(isWrittenByGuess(reader, mayCarry))});
      if (followsInputs(logic_, accesses_))
        violation.focus = logic_.all({violation.focus, logic_.inputsAgree(violation.focus)});
      answer = logic_.ask(violation.focus, violation.context);
    }
    if (answer == Answer::Impossible) return;
    if (answer == Answer::Possible && finder_.isExplaining() && refute(violation, reader)) {
      if (!finder_.findings.back().isExact) finder_.addLarger(violation);
      return;
    }
    Diagnostic diagnostic = violation.diagnostic;
    finder_.onlyTested.insert(diagnostic.rule);
    diagnostic.message = concat("could not decide whether ", diagnostic.message, " (", nameOf(diagnostic.rule),
                                "); only the simulator tests it");
    diagnostic.rule = Rule::Unproved;
    diagnostic.severity = Severity::Warning;
    finder_.findings.push_back({std::move(diagnostic)});
    if (finder_.isExplaining()) finder_.addLarger(anywhere);
  }

  KernelModel& model_;
  Logic& logic_;
  CounterexampleFinder& finder_;
  Term isSafe_;
  Ordering ordering_;
  mlir::Operation* root_;
  const std::vector<Touch>& accesses_;
  std::vector<Term> cell_;
  std::vector<Term> ownRounds_;    // in which a slot's writer must be where its reader is
  std::vector<Term> commonGuard_;  // holds for a writer if it does for a reader; all reach a `produce` together
  std::map<std::pair<mlir::Operation*, std::vector<Term>>, Term> inputsAtCell_;
};

}  // namespace

void checkCoverage(KernelModel& model, CounterexampleFinder& finder, Term isSafe) {
  model.kernel().walk([&](mlir::Operation* root) {
    auto operand = mlir::dyn_cast<ir::OperandOp>(root);
    if (!mlir::isa<ir::SharedOp>(root) && (!operand || operand.getAccess() != "out")) return;
    Coverage coverage(model, finder, isSafe, root);
    coverage.checkReads();
    if (operand) coverage.checkWhole(operand);
  });
}

}  // namespace tenon::prover
