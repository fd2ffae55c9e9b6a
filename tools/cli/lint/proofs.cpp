// Shares the cores among proofs: each takes a task of its own while there is one, and then helps with the others.
#include "tools/cli/lint/proofs.h"

#include <chrono>
#include <iostream>

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/Threading.h>

#include "prover/identity.h"
#include "prover/kernels/proof_job.h"
#include "prover/smt/cache.h"
#include "prover/smt/solver.h"
#include "runtime/kernel_cache.h"

namespace tenon::cli {
namespace {

using namespace std::chrono_literals;

// A line on standard error every two seconds, so that a short run prints none. A long run that is cut off keeps most
// of its proofs.
class Progress {
 public:
  explicit Progress(size_t tasks) : tasks_(tasks) {}

  void show(size_t task, const std::string& entry, int done, int total) {
    const std::scoped_lock lock(mutex_);
    if (isDue(shown_, 2s))
      std::cerr << concat("[", task + 1, "/", tasks_, "] proving ", entry, ": ", done, " of ", total, " instances\n");
    if (isDue(saved_, 20s)) ProofCache::ofProcess().save();
  }

 private:
  using Clock = std::chrono::steady_clock;

  static bool isDue(Clock::time_point& last, Clock::duration period) {
    if (Clock::now() - last < period) return false;
    last = Clock::now();
    return true;
  }

  size_t tasks_;
  std::mutex mutex_;
  Clock::time_point shown_ = Clock::now();
  Clock::time_point saved_ = Clock::now();
};

Proof runAlone(const ProofTask& task) {
  try {
    return task.run();
  } catch (const Error& error) {
    if (error.diagnostic().rule == Rule::Usage) throw;
    return {.findings = {{error.diagnostic()}}};
  }
}

class Schedule {
 public:
  explicit Schedule(const std::vector<ProofTask>& tasks) : tasks_(tasks), proofs_(tasks.size()) {
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (std::optional<Proof> known = recallProof(tasks[i].key)) {
        proofs_[i] = std::move(*known);
        continue;
      }
      const auto show = [this, i](int done, int total) { progress_.show(i, tasks_[i].name, done, total); };
      Open& open = open_.emplace_back(i);
      if (!tasks[i].run)
        open.job = std::make_unique<ProofJob>(*tasks[i].program, tasks[i].name,
                                              ProofOptions{.types = tasks[i].types, .progress = show});
    }
  }

  void work() {
    for (size_t i = next_++; i < open_.size(); i = next_++) {
      const ProofTask& task = tasks_[open_[i].task];
      task.run ? end(open_[i], runAlone(task)) : help(open_[i]);
    }
    for (Open& open : open_) help(open);
  }

  std::vector<Proof> takeProofs() { return std::move(proofs_); }

 private:
  struct Open {
    explicit Open(size_t task) : task(task) {}

    size_t task;
    std::unique_ptr<ProofJob> job;  // until it is finished
    int threads = 0;
  };

  // The last thread to leave a job finishes it.
  void help(Open& open) {
    std::unique_lock lock(mutex_);
    if (!open.job) return;
    ++open.threads;
    lock.unlock();
    open.job->work();
    lock.lock();
    if (--open.threads > 0) return;
    const std::unique_ptr<ProofJob> job = std::move(open.job);
    lock.unlock();
    end(open, job->finish());
  }

  void end(const Open& open, Proof proof) {
    rememberProof(tasks_[open.task].key, proof);
    proofs_[open.task] = std::move(proof);
  }

  const std::vector<ProofTask>& tasks_;
  std::vector<Proof> proofs_;
  Progress progress_{tasks_.size()};
  std::vector<Open> open_;
  std::atomic<size_t> next_ = 0;
  std::mutex mutex_;
};

}  // namespace

void openProofCache() {
  const Digest prover = Hasher("prover").add(proverIdentity()).add(LLVM_VERSION_STRING).add(solverVersion()).finish();
  const KernelCache::Options options = KernelCache::Options::fromEnvironment();
  if (options.isOn && !options.root.empty()) ProofCache::ofProcess().open(options.root, prover);
}

std::vector<Proof> proveAll(const std::vector<ProofTask>& tasks) {
  Schedule schedule(tasks);
  runOnThreads(llvm::hardware_concurrency().compute_thread_count(), [&] { schedule.work(); });
  ProofCache::ofProcess().save();
  return schedule.takeProofs();
}

}  // namespace tenon::cli
