// The inputs that a call must read from memory: timings rotate them, and the floor reads as many bytes.
#pragma once

#include "tools/cli/request/buffers.h"
#include "tools/cli/request/job.h"

namespace tenon::cli {

// By index: those that the op declares. Without a declaration, the inputs of shape [N, K], [E, N, K] or [A + B, K], or
// else the stable ones.
std::vector<size_t> findWeights(Job& job);
// Those, or without any `w`, or else the largest input.
std::vector<size_t> findRotated(Job& job);

// How much of them a call reads, as a model stores them: of a stack, the matrices that its ids name. `elsewhere` has
// the values of the operands that have no buffer.
int64_t bytesRead(Job& job, const Buffers& buffers, std::span<const size_t> weights,
                  const NamedTensors& elsewhere = {});

}  // namespace tenon::cli
