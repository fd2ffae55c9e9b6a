// Shares the cores among proofs.
#include "tools/cli/proofs.h"

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <mutex>

#include <llvm/Support/Threading.h>

namespace tenon::cli {
namespace {

// A line on standard error every two seconds, so that a short run prints none.
class Progress {
 public:
  explicit Progress(size_t tasks) : tasks_(tasks) {}

  void finishTask() { ++finished_; }

  void show(const std::string& entry, int done, int total) {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() - shown_ < std::chrono::seconds(2)) return;
    shown_ = Clock::now();
    std::cerr << concat("[", finished_ + 1, "/", tasks_, "] proving ", entry, ": ", done, " of ", total,
                        " instances\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  size_t tasks_;
  std::atomic<size_t> finished_ = 0;
  std::mutex mutex_;
  Clock::time_point shown_ = Clock::now();
};

Proof proveOne(const ProofTask& task, unsigned threads, Progress& progress) {
  Proof proof;
  try {
    const auto show = [&](int done, int total) { progress.show(task.entry, done, total); };
    proof = prove(*task.program, task.entry, {.threads = threads, .progress = show});
  } catch (const Error& error) {
    if (error.diagnostic().rule == Rule::Usage) throw;
    proof.findings.push_back({error.diagnostic()});
  }
  progress.finishTask();
  return proof;
}

bool hasManyInstances(const ProofTask& task) {
  const ast::Function& function = task.program->entry(task.entry);
  return function.isKernel && !(function.typeParameters.empty() && function.tunings.empty());
}

}  // namespace

std::vector<Proof> proveAll(const std::vector<ProofTask>& tasks) {
  const unsigned threads = llvm::hardware_concurrency().compute_thread_count();
  Progress progress(tasks.size());
  std::vector<Proof> proofs(tasks.size());

  // Entries with few instances run side by side. The others take all cores in turn.
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < tasks.size(); i = next++) {
      if (!hasManyInstances(tasks[i])) proofs[i] = proveOne(tasks[i], 1, progress);
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min<size_t>(threads, tasks.size()))
    workers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& worker : workers) worker.get();

  for (size_t i = 0; i < tasks.size(); ++i) {
    if (hasManyInstances(tasks[i])) proofs[i] = proveOne(tasks[i], threads, progress);
  }
  return proofs;
}

}  // namespace tenon::cli
