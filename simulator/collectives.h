// What threads do together, and the check that they are together.
#pragma once

#include <optional>
#include <span>

#include "simulator/program.h"
#include "simulator/thread.h"

namespace tenon::simulator {

// A fault unless all of these stopped threads wait at one instruction, in the same round of each loop.
std::optional<Diagnostic> findDivergence(const Program& program, std::span<const Thread> threads);

// These take a full warp.
void shuffle(const Program& program, const Instruction& instruction, std::span<Thread> warp);
void takeMaximum(const Instruction& instruction, std::span<Thread> warp);
void multiplyMatrices(const Instruction& instruction, std::span<Thread> warp);

// Takes a full warp group, and the elements of the tile as they lie in memory.
void multiplyByTile(const Instruction& instruction, std::span<const int64_t> tile, std::span<Thread> group);

}  // namespace tenon::simulator
