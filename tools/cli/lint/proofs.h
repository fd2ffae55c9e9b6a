// Runs many proofs on all cores, unless they are cached, and shows how far they are.
#pragma once

#include "prover/kernels/prover.h"
#include "prover/smt/digest.h"

namespace tenon::cli {

// An entry of a program, or else a proof that one thread makes by calling `run`.
struct ProofTask {
  std::string name;
  Digest key;  // of all that the proof depends on
  const Program* program = nullptr;
  std::function<Proof()> run = {};
  std::set<std::string> types = {};  // as in `ProofOptions`
};

// Lets proofs outlast this run, and takes over those of earlier ones.
void openProofCache();

// One proof for each task. An error that stops one is its finding, unless it is one of usage, which is thrown.
std::vector<Proof> proveAll(const std::vector<ProofTask>& tasks);

}  // namespace tenon::cli
