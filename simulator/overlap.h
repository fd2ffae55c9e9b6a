// Launches run in turn here. On a GPU, one that calls `await_previous` starts beside those before it, and may read its
// stable operands at any time.
#pragma once

#include "simulator/program.h"
#include "simulator/simulator.h"
#include "simulator/thread.h"

namespace tenon::simulator {

// Starts a launch beside those that write `running`, and adds what it writes itself. Gives the race if they write one
// of its stable operands. The thread only gives the operands' addresses and shapes.
std::optional<Diagnostic> startBeside(std::vector<OperandSpan>& running, const Program& program, const Thread& thread);

}  // namespace tenon::simulator
