// Asks whether a violation can happen, and turns one that can into a finding with a small counterexample.
#pragma once

#include "prover/kernels/kernel_model.h"
#include "prover/kernels/prover.h"

namespace tenon::prover {

// The value of a term in a counterexample.
using Reading = std::function<int64_t(Term)>;

struct Violation {
  Term focus = 0;
  Term context = 0;
  // What is reported without a counterexample. Its rule and place identify the violation across instances.
  Diagnostic diagnostic;
  Named values = {};  // shown, and made small
  std::function<void(Diagnostic&, const Reading&)> explain = {};
  bool isExact = true;
};

class CounterexampleFinder {
 public:
  // Counterexamples are costly, so `isExplaining` is set only for the first instance that has a finding.
  CounterexampleFinder(KernelModel& model, const Program& program, const Signature& signature, Instance instance,
                       bool isExplaining)
      : model_(model),
        logic_(model.logic()),
        program_(program),
        signature_(signature),
        instance_(std::move(instance)),
        isExplaining_(isExplaining) {}

  // Whether the violation is impossible. If not, it adds a finding.
  bool rulesOut(const Violation& violation);
  // The smallest way for it to happen, with sizes of `least` or more where it can; none if the solver finds none.
  std::optional<Model> findSmallest(const Violation& violation, int64_t least = 1);
  void report(const Violation& violation, const Model& model) { findings.push_back(findingOf(violation, model)); }
  // Gives the last finding requests of several sizes to try: its smallest one may be too small for the fault to show.
  void addLarger(const Violation& violation);
  // That the symbols which the model has, and `wanted` picks, have their values.
  Term pin(const Model& model, const std::function<bool(Term)>& wanted);

  bool isExplaining() const { return isExplaining_; }
  std::vector<Finding> findings;
  std::set<Rule> onlyTested;

 private:
  // An operand as the command line can place it.
  struct Placement {
    ir::OperandOp operand;
    Term offset = 0;  // in bytes
    Term isReal = 0;  // that its alignment is what its offset and stride give
  };

  const std::vector<Placement>& placements();
  Storage storageOf(ir::OperandOp operand) const;
  Counterexample exampleOf(const Model& model, const Reading& read);
  Finding findingOf(const Violation& violation, const Model& model);

  KernelModel& model_;
  Logic& logic_;
  const Program& program_;
  const Signature& signature_;
  Instance instance_;
  bool isExplaining_;
  std::vector<Placement> placements_;
};

}  // namespace tenon::prover
