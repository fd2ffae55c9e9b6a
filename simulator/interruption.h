// Lets whoever starts a simulation end it early.
#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>

namespace tenon {

struct Interrupted : std::runtime_error {
  Interrupted() : runtime_error("the simulation was interrupted") {}
};

// While it lives, this thread's simulations ask `isWanted` now and then, and throw `Interrupted` at a yes.
class Interruption {
 public:
  explicit Interruption(std::function<bool()> isWanted);
  Interruption(const Interruption&) = delete;
  ~Interruption();

  static void poll();

 private:
  std::function<bool()> isWanted_;
  std::chrono::steady_clock::time_point asked_ = std::chrono::steady_clock::now();
  Interruption* outer_;
};

}  // namespace tenon
