// Checks and performs loads, stores and async copies.
#include "simulator/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace tenon::simulator {
namespace {

constexpr uint64_t kSharedAlignment = 16;

static_assert(std::endian::native == std::endian::little, "an element is the first bytes of its register");

template <class Bits>
void unpack(const std::byte* address, int count, int64_t* registers) {
  for (int i = 0; i < count; ++i) {
    Bits bits = 0;
    std::memcpy(&bits, address + i * sizeof bits, sizeof bits);
    registers[i] = int64_t{bits};
  }
}

}  // namespace

Memory::Memory(const Program& program, const Clock& clock, Phases& phases, const BlockIndex& grid)
    : program_(program),
      clock_(clock),
      phases_(phases),
      grid_(grid),
      arena_(program.sharedBytes * program.clusterSize) {
  for (int rank = 0; rank < program.clusterSize; ++rank) {
    for (const Buffer& buffer : program.buffers) {
      shadows_.emplace_back(clock, buffer);
      atomics_.emplace_back(clock, buffer);
    }
  }
}

bool Memory::stop(Diagnostic fault) {
  if (!fault_) fault_ = std::move(fault);
  return false;
}

// Out of line, so that the check itself needs no stack frame.
[[gnu::noinline]] bool Memory::stopOutside(const Access& access, const Thread& thread) {
  return stop(outOfBounds(program_.buffers[access.buffer], access, thread));
}

bool Memory::checkBounds(const Access& access, const Thread& thread) {
  const Buffer& buffer = program_.buffers[access.buffer];
  const int64_t index = thread.registers[access.index];
  const int64_t extent = thread.registers[buffer.extents[access.axis]];
  return (index >= 0 && index < extent && access.count <= extent - index) || stopOutside(access, thread);
}

bool Memory::subview(const Instruction& instruction, Thread& thread) {
  const Access& access = program_.accesses[instruction.detail];
  if (!checkBounds(access, thread)) return false;
  const Buffer& buffer = program_.buffers[access.buffer];
  // The strides and extents of an empty view are not bounded by its span, so these may wrap.
  const auto word = [&](Register source) { return static_cast<uint64_t>(thread.registers[source]); };
  thread.registers[instruction.result] = word(access.view) + word(access.index) * word(buffer.strides[access.axis]);
  thread.registers[instruction.result + 1] =
      word(access.view + 1) * word(buffer.extents[access.axis]) + word(access.index);
  return true;
}

uint64_t Memory::alignment(const Instruction& instruction, const Thread& thread) const {
  const Access& access = program_.accesses[instruction.detail];
  const Buffer& buffer = program_.buffers[access.buffer];
  const auto word = [&](Register source) { return static_cast<uint64_t>(thread.registers[source]); };
  const uint64_t offset = word(access.view) * buffer.elementBytes;
  uint64_t divisor =
      buffer.kind == Buffer::Kind::Shared ? std::gcd(kSharedAlignment, offset) : word(buffer.base) + offset;
  for (size_t axis = access.axis; axis < buffer.strides.size(); ++axis) {
    const uint64_t extent = word(buffer.extents[axis]);
    if (extent == 0) return 0;
    if (extent > 1) divisor = std::gcd(divisor, word(buffer.strides[axis]) * buffer.elementBytes);
  }
  return divisor;
}

Memory::Packet Memory::locate(const Access& access, const Thread& thread) {
  if (!checkBounds(access, thread)) return {};
  return packetAt(access, thread, thread.registers[access.view], thread.registers[access.view + 1]);
}

Memory::Packet Memory::locateRow(const Access& tile, const Thread& thread, int64_t row, int64_t count) {
  const Buffer& buffer = program_.buffers[tile.buffer];
  const auto word = [&](Register source) { return static_cast<uint64_t>(thread.registers[source]); };
  const uint64_t index = word(tile.firstRow) + row;
  const uint64_t columns = word(buffer.extents.back());
  if (index >= word(buffer.extents[tile.axis]) || word(tile.index) > columns || word(tile.index) + count > columns) {
    stop(tileOutside(buffer, tile, thread));
    return {};
  }
  return packetAt(tile, thread, word(tile.view) + index * word(buffer.strides.back()),
                  word(tile.view + 1) * word(buffer.extents[tile.axis]) + index);
}

// Of the row with this offset in elements, and this number among all rows.
Memory::Packet Memory::packetAt(const Access& access, const Thread& thread, uint64_t offset, uint64_t row) {
  const Buffer& buffer = program_.buffers[access.buffer];
  const auto word = [&](Register source) { return static_cast<uint64_t>(thread.registers[source]); };
  const uint64_t address = word(buffer.base) + (offset + word(access.index)) * buffer.elementBytes;
  const auto position = static_cast<int64_t>(row * word(buffer.extents.back()) + word(access.index));
  if (const uint64_t excess = address & (alignmentFor(access.count * buffer.elementBytes) - 1); excess != 0) {
    stop(misaligned(buffer, access, thread, position, excess));
    return {};
  }
  if (buffer.kind != Buffer::Kind::Shared) return {reinterpret_cast<std::byte*>(address), position};
  if (buffer.isOfBlock()) return {arena_.data() + thread.rank * program_.sharedBytes + address, position};
  const uint64_t part = word(buffer.strides.front()) * buffer.elementBytes;
  const uint64_t within = address - word(buffer.base);
  return {arena_.data() + within / part * program_.sharedBytes + word(buffer.base) + within % part, position};
}

// While an uninitialized read is held back, a race on another element does not end the search for one on its own.
bool Memory::survivesRace(const Cell& cell, Race race, const Access& access, const Thread& thread, int64_t position,
                          Touch touch) {
  if (!program_.judgesRaces || (unsetCell_ != nullptr && unsetCell_ != &cell)) return true;
  const int64_t number = clock_.blockOf(race.other);
  const Access& other = program_.accesses[race.other.access];
  if (other.buffer != access.buffer) {
    fault_ =
        overwritten(program_.buffers[other.buffer], program_.buffers[access.buffer], thread, position, other, access);
    return false;
  }
  const Touch plain = race.otherWrites ? Touch::Write : Touch::Read;
  const Party earlier{.access = other,
                      .touch = race.other.inFlight        ? Touch::Copy
                               : other.combine != nullptr ? Touch::Atomic
                                                          : plain,
                      .thread = static_cast<int>(race.other.thread % kMaxThreads),
                      .block = {number % grid_[0], number / grid_[0] % grid_[1], number / grid_[0] / grid_[1]}};
  fault_ = dataRace(program_.buffers[access.buffer], thread, position, {access, touch, thread.index(), thread.block()},
                    earlier);
  return false;
}

bool Memory::survivesAtomics(const Cell& cell, const Access& access, const Thread& thread, int64_t position,
                             Touch touch) {
  Shadow& atomics = atomics_[indexOf(access.buffer, thread)];
  const std::optional<Stamp> rival = atomics.findRival(atomics[position], clock_.stamp(thread.id(), 0));
  return !rival || survivesRace(cell, {*rival, true}, access, thread, position, touch);
}

void Memory::noteUnset(const Cell& cell, const Access& access, const Thread& thread, int64_t position) {
  if (unsetCell_ != nullptr) return;
  const Buffer& buffer = program_.buffers[access.buffer];
  unsetCell_ = &cell;
  unsetIsShared_ = buffer.kind == Buffer::Kind::Shared;
  fault_ = uninitialized(buffer, access, thread, position);
}

bool Memory::load(const Instruction& instruction, Thread& thread) {
  return read(instruction.detail, thread, &thread.registers[instruction.result]);
}

bool Memory::read(int32_t accessIndex, const Thread& thread, int64_t* values) {
  const Access& access = program_.accesses[accessIndex];
  if (access.rows == 0) return readPacket(accessIndex, thread, locate(access, thread), values);
  for (int row = 0; row < access.rows; ++row) {
    if (!readPacket(accessIndex, thread, locateRow(access, thread, row, access.count), values + row * access.count))
      return false;
  }
  return true;
}

bool Memory::readPacket(int32_t accessIndex, const Thread& thread, Packet packet, int64_t* values) {
  const Access& access = program_.accesses[accessIndex];
  const auto [address, position] = packet;
  if (address == nullptr) return false;
  const Buffer& buffer = program_.buffers[access.buffer];
  if (buffer.elementBytes == 4) {
    unpack<int32_t>(address, access.count, values);
  } else if (buffer.elementBytes == 2) {
    unpack<int16_t>(address, access.count, values);
  } else if (buffer.elementBytes == 8) {
    unpack<int64_t>(address, access.count, values);
  } else {
    unpack<int8_t>(address, access.count, values);
  }
  if (buffer.kind == Buffer::Kind::In) return buffer.overwriter.empty() || recordInPlace(accessIndex, thread, position);

  Shadow& shadow = shadows_[indexOf(access.buffer, thread)];
  const Stamp stamp = clock_.stamp(thread.id(), accessIndex);
  const uint64_t released =
      buffer.stages > 0 ? phases_.releaseOf(access.buffer, position / buffer.slotElements, thread) : 0;
  for (int i = 0; i < access.count; ++i) {
    Cell& cell = shadow[position + i];
    const std::optional<Race> race = shadow.read(cell, stamp);
    if (race && !survivesRace(cell, *race, access, thread, position + i, Touch::Read)) return false;
    if (buffer.hasAtomics && !survivesAtomics(cell, access, thread, position + i, Touch::Read)) return false;
    if (buffer.kind == Buffer::Kind::InOut || (shadow.isWritten(cell) && cell.write.time >= released)) continue;
    values[i] = 0;  // what follows must not depend on what the host left there
    noteUnset(cell, access, thread, position + i);
  }
  return true;
}

// The read counts as one of the output, whether or not this launch has the two in one place.
bool Memory::recordInPlace(int32_t accessIndex, const Thread& thread, int64_t position) {
  const Access& access = program_.accesses[accessIndex];
  const Buffer& input = program_.buffers[access.buffer];
  const auto output = std::ranges::find(program_.buffers, input.overwriter, &Buffer::name);
  const auto valueOf = [&](Register extent) { return thread.registers[extent]; };
  if (output == program_.buffers.end() || !std::ranges::equal(input.extents, output->extents, {}, valueOf, valueOf))
    return true;
  Shadow& shadow = shadows_[output - program_.buffers.begin()];
  for (int i = 0; i < access.count; ++i) {
    Cell& cell = shadow[position + i];
    if (shadow.isWritten(cell))
      return stop(overwritten(input, *output, thread, position + i, access, program_.accesses[cell.write.access]));
    shadow.read(cell, clock_.stamp(thread.id(), accessIndex));
  }
  return true;
}

bool Memory::recordWrite(int32_t accessIndex, const Thread& thread, int64_t position, Touch touch) {
  const Access& access = program_.accesses[accessIndex];
  Shadow& shadow = shadows_[indexOf(access.buffer, thread)];
  Stamp stamp = clock_.stamp(thread.id(), accessIndex);
  stamp.inFlight = touch == Touch::Copy;
  for (int i = 0; i < access.count; ++i) {
    Cell& cell = shadow[position + i];
    if (program_.buffers[access.buffer].hasAtomics && !survivesAtomics(cell, access, thread, position + i, touch))
      return false;
    const std::optional<Race> race = shadow.write(cell, stamp);
    if (race && access.isScatter && race->otherWrites && program_.accesses[race->other.access].isScatter) continue;
    if (race && !survivesRace(cell, *race, access, thread, position + i, touch)) return false;
  }
  return true;
}

bool Memory::store(const Instruction& instruction, const Thread& thread) {
  const Access& access = program_.accesses[instruction.detail];
  const auto [address, position] = locate(access, thread);
  if (address == nullptr || !recordWrite(instruction.detail, thread, position, Touch::Write)) return false;
  const int bytes = program_.buffers[access.buffer].elementBytes;
  for (int i = 0; i < access.count; ++i) std::memcpy(address + i * bytes, &thread.registers[instruction.a + i], bytes);
  return true;
}

bool Memory::atomic(const Instruction& instruction, Thread& thread) {
  const Access& access = program_.accesses[instruction.detail];
  const auto [address, position] = locate(access, thread);
  if (address == nullptr) return false;
  Shadow& shadow = shadows_[indexOf(access.buffer, thread)];
  const Cell& cell = shadow[position];
  const Stamp stamp = clock_.stamp(thread.id(), instruction.detail);
  const bool meetsWrite = shadow.racesWithWrite(cell, stamp);
  const std::optional<Stamp> rival = meetsWrite ? cell.write : shadow.findRival(cell, stamp);
  if (rival && !survivesRace(cell, {*rival, meetsWrite}, access, thread, position, Touch::Atomic)) return false;
  Shadow& atomics = atomics_[indexOf(access.buffer, thread)];
  atomics.read(atomics[position], stamp);

  int32_t old = 0;
  if (program_.buffers[access.buffer].kind == Buffer::Kind::InOut || shadow.isWritten(cell)) {
    std::memcpy(&old, address, sizeof old);
  } else {
    noteUnset(cell, access, thread, position);
  }
  const auto word = [&](Register source) { return static_cast<int32_t>(thread.registers[source]); };
  const int32_t next = access.combine(old, word(instruction.a), word(instruction.b));
  std::memcpy(address, &next, sizeof next);
  thread.registers[instruction.result] = old;
  return true;
}

// The bytes move at once: the source is read-only, and nothing may look at the target before the wait.
bool Memory::copyAsync(const Instruction& instruction, Thread& thread) {
  const Access& access = program_.accesses[instruction.detail];
  const Packet target = locate(access, thread);
  if (target.address == nullptr) return false;
  const Packet source = locate(program_.accesses[instruction.detail + 1], thread);
  if (source.address == nullptr || !recordWrite(instruction.detail, thread, target.position, Touch::Copy)) return false;
  const int64_t bytes = access.count * program_.buffers[access.buffer].elementBytes;
  std::copy_n(source.address, bytes, target.address);
  if (instruction.opcode == Opcode::CopyAsyncIf && thread.registers[instruction.a] == 0)
    std::fill_n(target.address, bytes, std::byte{0});
  thread.copies.push_back({instruction.detail, target.position, thread.closedGroups});
  return true;
}

bool Memory::copyTile(const Instruction& instruction, Thread& thread) {
  const Access& tile = program_.accesses[instruction.detail];
  const int64_t size = program_.buffers[tile.buffer].elementBytes;
  const int64_t columns = thread.registers[instruction.b];
  // Each block of a multicast gets the whole tile here, so all must mean the same one.
  if (program_.buffers[tile.buffer].spansCluster) {
    const Access& source = program_.accesses[instruction.detail + 1];
    std::vector<int64_t> multicast{instruction.detail};
    for (const Register each : {tile.view, tile.firstRow, tile.index, source.view, source.firstRow, source.index,
                                instruction.a, instruction.b})
      multicast.push_back(thread.registers[each]);
    if (!phases_.agreesOn(multicast, thread)) return stop(differentMulticasts(program_, tile, thread));
  }
  for (int row = 0; row < tile.rows; ++row) {
    const Packet target = locateRow(tile, thread, row, tile.count);
    if (target.address == nullptr || !recordWrite(instruction.detail, thread, target.position, Touch::Copy))
      return false;
    thread.copies.push_back({instruction.detail, target.position, thread.closedGroups});
    std::fill_n(target.address, tile.count * size, std::byte{0});
    if (row >= thread.registers[instruction.a] || columns == 0) continue;
    const Packet source = locateRow(program_.accesses[instruction.detail + 1], thread, row, columns);
    if (source.address == nullptr) return false;
    std::copy_n(source.address, columns * size, target.address);
  }
  return true;
}

bool Memory::prefetch(const Instruction& instruction, const Thread& thread) {
  return locate(program_.accesses[instruction.detail], thread).address != nullptr;
}

void Memory::finishCopies(Thread& thread, int64_t group) {
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group < group; ++copy) {
    const Access& access = program_.accesses[copy->access];
    const Stamp stamp = clock_.stamp(thread.id(), copy->access);
    for (int i = 0; i < access.count; ++i) shadows_[indexOf(access.buffer, thread)][copy->position + i].write = stamp;
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

std::optional<Diagnostic> Memory::findUnwrittenOutput(const Thread& thread) {
  for (size_t i = 0; i < program_.buffers.size(); ++i) {
    const Buffer& buffer = program_.buffers[i];
    if (buffer.kind != Buffer::Kind::Out) continue;
    uint64_t size = 1;
    for (const Register extent : buffer.extents) size *= thread.registers[extent];
    for (int64_t position = 0; std::cmp_less(position, size); ++position) {
      if (!shadows_[i].isWritten(shadows_[i][position])) return unwrittenOutput(buffer, thread, position);
    }
  }
  return std::nullopt;
}

}  // namespace tenon::simulator
