// Runs jobs in LLVM's thread pool, and keeps each one's outcome.
#include "api/workers.h"

#include <algorithm>

#include <llvm/Support/ThreadPool.h>

namespace tenon::api {

struct Workers::Job {
  bool isDone = false;
  std::optional<Problem> problem;
};

Workers::Workers(int threads) : pool_(std::make_unique<llvm::StdThreadPool>(llvm::hardware_concurrency(threads))) {}

Workers::~Workers() { stop(); }

std::shared_ptr<const Workers::Job> Workers::start(const Name& name, std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = unfinished_.find(name); found != unfinished_.end()) return found->second;
  const auto job = std::make_shared<Job>();
  pool_->async([this, name, job, work = std::move(work)] { run(name, *job, work); });
  return unfinished_[name] = job;
}

void Workers::run(const Name& name, Job& job, const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  if (isStopping_) return;
  lock.unlock();
  std::optional<Problem> problem;
  try {
    work();
  } catch (...) {
    problem = currentProblem();
  }
  lock.lock();
  job.problem = std::move(problem);
  job.isDone = true;
  unfinished_.erase(name);
  finished_.notify_all();
}

bool Workers::wait(std::span<const std::shared_ptr<const Job>> jobs, std::optional<std::chrono::milliseconds> limit) {
  std::unique_lock lock(mutex_);
  const auto areDone = [&] { return std::ranges::all_of(jobs, &Job::isDone); };
  if (!limit) {
    finished_.wait(lock, areDone);
  } else if (!finished_.wait_for(lock, *limit, areDone)) {
    return false;
  }
  for (const std::shared_ptr<const Job>& job : jobs) {
    if (job->problem) throw Problem(*job->problem);
  }
  return true;
}

void Workers::stop() {
  {
    const std::scoped_lock lock(mutex_);
    isStopping_ = true;
  }
  pool_.reset();
}

}  // namespace tenon::api
