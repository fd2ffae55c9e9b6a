// One run of a job: its operands are made, routed, launched and read back, and may be checked.
#pragma once

#include "tools/cli/request/buffers.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"

namespace tenon::cli {

class Execution {
 public:
  // Makes the operands, and routes them at their real addresses. `job` and `target` must outlive it.
  Execution(Job& job, const Options& options, const Target& target);

  const Choice& choice() const { return choice_; }
  Explanation explain() const { return job_.dispatcher().explain(buffers_.request()); }
  Buffers& buffers() { return buffers_; }
  Jit& jit() { return jit_; }

  // Compiles and launches the choice, which is no refusal, and waits for it. Gives the first fault.
  std::optional<Diagnostic> run(const Simulation::Printer& print = {});
  // After a run: the outputs, and with `--check` the inputs too. A fault on the GPU leaves no outputs.
  const NamedTensors& tensors() const { return tensors_; }

 private:
  std::optional<Diagnostic> launch(const Simulation::Printer& print);

  Job& job_;
  const Gpu* gpu_;
  bool keepsInputs_;
  Buffers buffers_;
  Choice choice_;
  Jit jit_;
  NamedTensors tensors_;
};

// The op's reference, for `--check`.
const Reference& referenceFor(Job& job);
// Compares, and puts the result in the report.
bool reportCheck(const Reference& reference, const NamedTensors& operands, Report& report);

}  // namespace tenon::cli
