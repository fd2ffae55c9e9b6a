// The wording of the simulator's faults.
#pragma once

#include <cstdint>
#include <span>

#include "simulator/program.h"
#include "simulator/thread.h"

namespace tenon::simulator {

enum class Touch : uint8_t { Read, Write, Copy, Atomic };

// One side of a race.
struct Party {
  const Access& access;
  Touch touch;
  int thread;
  BlockIndex block;
};

// `thread 3 of block (0, 0, 0)`
std::string describe(const Thread& thread);
std::string spell(const Printout& printout, const Thread& thread);

// A position is an element's row-major number in its buffer; the thread's registers give the buffer's shape.
Diagnostic outOfBounds(const Buffer& buffer, const Access& access, const Thread& thread);
Diagnostic tileOutside(const Buffer& buffer, const Access& tile, const Thread& thread);
Diagnostic misaligned(const Buffer& buffer, const Access& access, const Thread& thread, int64_t position,
                      uint64_t excess);
Diagnostic dataRace(const Buffer& buffer, const Thread& thread, int64_t position, const Party& later,
                    const Party& earlier);
Diagnostic overwritten(const Buffer& input, const Buffer& output, const Thread& thread, int64_t position,
                       const Access& read, const Access& write);
Diagnostic uninitialized(const Buffer& buffer, const Access& access, const Thread& thread, int64_t position);
Diagnostic unwrittenOutput(const Buffer& buffer, const Thread& thread, int64_t position);

Diagnostic brokenRequirement(const Requirement& requirement, const Thread& thread, std::span<const int64_t> values,
                             const std::string& explanation);
Diagnostic badStep(const Loop& loop, const Thread& thread);
Diagnostic overflowingLoop(const Loop& loop, const Thread& thread);
Diagnostic endlessLoop(const Loop& loop, const Thread& thread);

// `waiting` is at a collective that `absent` has gone past.
Diagnostic divergence(const Program& program, const Thread& waiting, const Thread& absent);
Diagnostic differentTiles(const Program& program, const Access& tile, const Thread& one, const Thread& other);
Diagnostic differentMulticasts(const Program& program, const Access& tile, const Thread& thread);
// No thread can go on, and `waiting` is at a pipeline's barrier.
Diagnostic deadlock(const Program& program, const Thread& waiting, std::span<const Thread> threads);
Diagnostic partialWarp(const Program& program, const Thread& waiting);

}  // namespace tenon::simulator
