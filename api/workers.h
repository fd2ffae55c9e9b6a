// The threads that compile a context's kernels. None is started before there is work.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "api/problem.h"

namespace llvm {
class StdThreadPool;
}

namespace tenon::api {

class Workers {
 public:
  struct Job;
  // Its owner, and what it makes.
  using Name = std::pair<const void*, std::string>;

  // With 0, one for each core.
  explicit Workers(int threads);
  ~Workers();

  // While a job of that name is unfinished, gives that one, so that no thread idles waiting for another's kernel.
  std::shared_ptr<const Job> start(const Name& name, std::function<void()> work);
  // False if the time ran out. Throws the problem of the first job that failed.
  bool wait(std::span<const std::shared_ptr<const Job>> jobs, std::optional<std::chrono::milliseconds> limit);
  // Drops the jobs that have not begun, and waits for the others. None may be started after it.
  void stop();

 private:
  void run(const Name& name, Job& job, const std::function<void()>& work);

  std::mutex mutex_;  // also for the jobs' members
  std::condition_variable finished_;
  std::map<Name, std::shared_ptr<Job>> unfinished_;
  bool isStopping_ = false;
  std::unique_ptr<llvm::StdThreadPool> pool_;
};

}  // namespace tenon::api
