// Prepares the kernels of all graphs that are smaller than those which a program reserves memory for.
#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "integrations/ggml/request.h"

namespace tenon::ggml {

// For one thread at a time. It works on threads of its own.
class Forecast {
 public:
  explicit Forecast(const Context& context) : context_(context) {}
  // Drops what it has not started.
  ~Forecast();

  // A graph's requests; the same with fewer tokens, shorter contexts and fewer sequences, and with other samplers
  // and numbers of candidates; and those that shift its caches.
  void add(const Requests& graph);
  // Throws the first failure to compile.
  void wait();

 private:
  void enqueue(Request request);
  void work();
  void join();

  const Context& context_;
  std::set<std::string> seen_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;  // for the rest
  std::deque<Request> waiting_;
  size_t working_ = 0;
  std::exception_ptr failure_;
};

}  // namespace tenon::ggml
