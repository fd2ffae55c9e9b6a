// Asks seldom, since the answer may need a lock.
#include "simulator/interruption.h"

#include <utility>

namespace tenon {
namespace {

constexpr std::chrono::milliseconds kPause{50};

thread_local Interruption* innermost = nullptr;

}  // namespace

Interruption::Interruption(std::function<bool()> isWanted)
    : isWanted_(std::move(isWanted)), outer_(std::exchange(innermost, this)) {}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::poll() {
  if (innermost == nullptr || std::chrono::steady_clock::now() - innermost->asked_ < kPause) return;
  if (innermost->isWanted_()) throw Interrupted();
  innermost->asked_ = std::chrono::steady_clock::now();
}

}  // namespace tenon
