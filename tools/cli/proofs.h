// Runs many proofs on all cores, and shows how far they are.
#pragma once

#include "prover/prover.h"

namespace tenon::cli {

struct ProofTask {
  const Program* program = nullptr;
  std::string entry;
};

// One proof for each task. An error that stops one is its finding, unless it is one of usage, which is thrown.
std::vector<Proof> proveAll(const std::vector<ProofTask>& tasks);

}  // namespace tenon::cli
