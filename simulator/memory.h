// The operands and shared arrays of one launch, behind the checks of every access.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "simulator/messages.h"
#include "simulator/phases.h"
#include "simulator/program.h"
#include "simulator/thread.h"

namespace tenon::simulator {

class Memory {
 public:
  Memory(const Program& program, const Clock& clock, Phases& phases, const BlockIndex& grid);

  // Each runs the instruction of its name. False means that the launch must stop, and `fault` says why.
  bool subview(const Instruction& instruction, Thread& thread);
  bool load(const Instruction& instruction, Thread& thread);
  bool store(const Instruction& instruction, const Thread& thread);
  bool atomic(const Instruction& instruction, Thread& thread);
  bool copyAsync(const Instruction& instruction, Thread& thread);
  bool copyTile(const Instruction& instruction, Thread& thread);
  bool prefetch(const Instruction& instruction, const Thread& thread);
  // Ends the thread's copies of the groups before that one.
  void finishCopies(Thread& thread, int64_t group = INT64_MAX);
  uint64_t alignment(const Instruction& instruction, const Thread& thread) const;
  // The elements of an access, as this thread reads them.
  bool read(int32_t accessIndex, const Thread& thread, int64_t* values);

  // The launch goes on after an uninitialized read, which is the fault unless its element turns out to be in a race.
  const std::optional<Diagnostic>& fault() const { return fault_; }
  // Whether a later block could still turn that read into a race.
  bool awaitsLaterBlocks() const { return unsetCell_ != nullptr && !unsetIsShared_; }

  // The thread only gives the operands' shapes.
  std::optional<Diagnostic> findUnwrittenOutput(const Thread& thread);

 private:
  struct Packet {
    std::byte* address = nullptr;  // null after a fault
    int64_t position = 0;
  };

  size_t indexOf(int32_t buffer, const Thread& thread) const {
    return buffer + (program_.buffers[buffer].isOfBlock() ? thread.rank * program_.buffers.size() : 0);
  }
  bool checkBounds(const Access& access, const Thread& thread);
  Packet locate(const Access& access, const Thread& thread);
  // The first `count` elements of one of a tile's rows.
  Packet locateRow(const Access& tile, const Thread& thread, int64_t row, int64_t count);
  Packet packetAt(const Access& access, const Thread& thread, uint64_t offset, uint64_t row);
  bool readPacket(int32_t accessIndex, const Thread& thread, Packet packet, int64_t* values);
  bool recordInPlace(int32_t accessIndex, const Thread& thread, int64_t position);
  bool recordWrite(int32_t accessIndex, const Thread& thread, int64_t position, Touch touch);
  bool survivesRace(const Cell& cell, Race race, const Access& access, const Thread& thread, int64_t position,
                    Touch touch);
  bool survivesAtomics(const Cell& cell, const Access& access, const Thread& thread, int64_t position, Touch touch);
  void noteUnset(const Cell& cell, const Access& access, const Thread& thread, int64_t position);
  bool stop(Diagnostic fault);
  bool stopOutside(const Access& access, const Thread& thread);

  const Program& program_;
  const Clock& clock_;
  Phases& phases_;
  BlockIndex grid_;
  std::vector<std::byte> arena_;  // of each of the cluster's blocks
  std::vector<Shadow> shadows_;   // by `indexOf`; a read-only buffer's stays empty
  std::vector<Shadow> atomics_;   // likewise; atomics do not race with each other, so these hold them as reads
  std::optional<Diagnostic> fault_;
  const Cell* unsetCell_ = nullptr;  // of the first uninitialized read
  bool unsetIsShared_ = false;
};

}  // namespace tenon::simulator
