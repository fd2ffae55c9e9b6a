// What threads do together, and the check that they are together.
#pragma once

#include <optional>
#include <span>

#include "simulator/program.h"
#include "simulator/thread.h"

namespace tenon::simulator {

// A fault unless all of these stopped threads wait at one instruction, in the same round of each loop.
std::optional<Diagnostic> findDivergence(const Program& program, std::span<const Thread> threads);

// What the collective op of this name computes; null if there is none.
Collective findCollective(std::string_view op);

// A barrier's vote. Producers have registers of their own for it.
void voteInBlock(const Program& program, std::span<Thread> threads);

}  // namespace tenon::simulator
