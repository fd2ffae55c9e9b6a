// Checks what a kernel's contract says of its operands' values.
#pragma once

#include <optional>

#include "simulator/program.h"
#include "simulator/thread.h"

namespace tenon::simulator {

// The thread only gives the operands' addresses and shapes.
std::optional<Diagnostic> findBrokenPromise(const Program& program, const Thread& thread);

}  // namespace tenon::simulator
