// The proof of one entry, as work that threads can share.
#pragma once

#include <atomic>
#include <mutex>

#include "prover/kernels/prover.h"
#include "prover/smt/digest.h"

namespace tenon {

class ProofJob {
 public:
  // `options.threads` is not read.
  ProofJob(const Program& program, std::string entry, ProofOptions options);

  // Returns when no instance is left to begin.
  void work();
  // Once some thread has worked, and all have returned.
  Proof finish();

 private:
  void record(size_t index, Proof proof);
  Proof merge();

  const Program& program_;
  std::string entry_;
  ProofOptions options_;
  std::optional<Diagnostic> error_;  // in the signature
  Signature signature_;
  std::vector<Instance> instances_;  // none for a motif that cannot run alone
  std::vector<Proof> proofs_;
  size_t batch_ = 1;  // instances that one thread takes together
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> end_ = 0;  // falls once enough instances before it have failed

  std::mutex mutex_;
  std::set<size_t> failed_;
  int done_ = 0;
};

// Runs `work` on that many threads, with stacks as deep as the front end needs, and throws what any of them throws.
void runOnThreads(unsigned count, const std::function<void()>& work);

// A proof is kept only if it has no findings.
void rememberProof(const Digest& key, const Proof& proof);
std::optional<Proof> recallProof(const Digest& key);

}  // namespace tenon
