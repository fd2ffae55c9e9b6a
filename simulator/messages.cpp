// Words each fault, with its numbers and its thread.
#include "simulator/messages.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "simulator/arithmetic.h"

namespace tenon::simulator {
namespace {

template <class... Parts>
Diagnostic faultAt(Site site, Rule rule, const Parts&... parts) {
  site.rule = rule;
  site.message = concat(parts...);
  return site;
}

template <class... Parts>
void addNote(Diagnostic& fault, const Site& site, const Parts&... parts) {
  fault.notes.push_back({site.location, concat(parts...)});
  fault.notes.insert(fault.notes.end(), site.notes.begin(), site.notes.end());
}

std::string describe(int thread, const BlockIndex& block) {
  return concat("thread ", thread, " of block (", join(block), ")");
}

std::string describe(const Party& party) {
  constexpr std::array kVerbs{" reads ", " writes ", " starts a copy to ", " updates "};
  return describe(party.thread, party.block) + kVerbs[static_cast<size_t>(party.touch)];
}

// As a sentence about `first` goes on.
std::string describeOther(const Thread& other, const Thread& first) {
  return other.rank == first.rank ? concat("thread ", other.index()) : describe(other.index(), other.block());
}

std::string describeElement(const Buffer& buffer, const Thread& thread, int64_t position) {
  std::vector<int64_t> indices(buffer.extents.size());
  for (size_t axis = indices.size(); axis-- > 0;) {
    const int64_t extent = thread.registers[buffer.extents[axis]];
    indices[axis] = position % extent;
    position /= extent;
  }
  return concat(buffer.name, "[", join(indices), "]");
}

std::string spell(const Printout::Item& item, int64_t bits) {
  if (item.isFloat) {
    std::array<char, 32> text{};
    const double value = decodeFloat(item.type, bits);
    char* const end = text.data() + text.size();
    return {text.data(), item.type.unusedBits == 0 ? std::to_chars(text.data(), end, value).ptr
                                                   : std::to_chars(text.data(), end, static_cast<float>(value)).ptr};
  }
  if (item.type.unusedBits == 63) return bits != 0 ? "true" : "false";
  return item.isUnsigned ? concat(zeroExtend(bits, item.type)) : concat(bits);
}

}  // namespace

std::string describe(const Thread& thread) { return describe(thread.index(), thread.block()); }

std::string spell(const Printout& printout, const Thread& thread) {
  std::string line = printout.texts.front();
  for (size_t i = 0; const Printout::Item& item : printout.items) {
    const std::span elements(&thread.registers[item.first], item.count);
    const std::string values = join(elements, ", ", [&](int64_t bits) { return spell(item, bits); });
    line += (item.isVector ? "[" + values + "]" : values) + printout.texts[++i];
  }
  return line;
}

Diagnostic outOfBounds(const Buffer& buffer, const Access& access, const Thread& thread) {
  const int64_t index = thread.registers[access.index];
  const std::string what = access.count == 1 ? concat("index ", index, " is outside")
                                             : concat("a packet of ", access.count, " at index ", index, " leaves");
  return faultAt(access.site, Rule::OutOfBounds, what, " axis ", access.axis, " of '", buffer.name,
                 "', whose extent is ", thread.registers[buffer.extents[access.axis]], ", in ", describe(thread));
}

Diagnostic tileOutside(const Buffer& buffer, const Access& tile, const Thread& thread) {
  return faultAt(tile.site, Rule::OutOfBounds, "a tile of ", tile.rows, " x ", tile.count, " at row ",
                 thread.registers[tile.firstRow], " and column ", thread.registers[tile.index], " leaves '",
                 buffer.name, "', in ", describe(thread));
}

Diagnostic misaligned(const Buffer& buffer, const Access& access, const Thread& thread, int64_t position,
                      uint64_t excess) {
  const int bytes = access.count * buffer.elementBytes;
  return faultAt(access.site, Rule::Misaligned, "an access of ", bytes, " bytes starts at ",
                 describeElement(buffer, thread, position), ", whose address is ", excess, " past a multiple of ",
                 alignmentFor(bytes), ", in ", describe(thread));
}

Diagnostic dataRace(const Buffer& buffer, const Thread& thread, int64_t position, const Party& later,
                    const Party& earlier) {
  const std::string element = describeElement(buffer, thread, position);
  std::string reason = ", and no barrier orders that with another thread's ";
  if (earlier.block != later.block) reason = ", and nothing orders that with another block's ";
  reason += earlier.touch == Touch::Read ? "read" : "write";
  if (earlier.touch == Touch::Copy) reason = ", which an async copy owns until its thread waits for it";
  Diagnostic fault = faultAt(later.access.site, Rule::DataRace, describe(later), element, reason);
  addNote(fault, earlier.access.site, describe(earlier), element, " here");
  return fault;
}

Diagnostic overwritten(const Buffer& input, const Buffer& output, const Thread& thread, int64_t position,
                       const Access& read, const Access& write) {
  Diagnostic fault =
      faultAt(write.site, Rule::DataRace, "in place, this write of ", describeElement(output, thread, position),
              " can come before a read of ", describeElement(input, thread, position));
  addNote(fault, read.site, "the read is here");
  return fault;
}

Diagnostic uninitialized(const Buffer& buffer, const Access& access, const Thread& thread, int64_t position) {
  return faultAt(access.site, Rule::Uninitialized, describe(thread), " reads ",
                 describeElement(buffer, thread, position), " before anything writes it");
}

Diagnostic unwrittenOutput(const Buffer& buffer, const Thread& thread, int64_t position) {
  return faultAt(buffer.site, Rule::UnwrittenOutput, "'", buffer.name, "' is an output, but no thread writes ",
                 describeElement(buffer, thread, position));
}

Diagnostic brokenRequirement(const Requirement& requirement, const Thread& thread, std::span<const int64_t> values,
                             const std::string& explanation) {
  Diagnostic fault = requirement.diagnose(values);
  fault.message += (explanation.empty() ? "" : " (" + explanation + ")") + ", in " + describe(thread);
  return fault;
}

Diagnostic badStep(const Loop& loop, const Thread& thread) {
  return faultAt(loop.site, Rule::BadDivisor, "the loop's step is ", thread.registers[loop.step],
                 ", and must be positive, in ", describe(thread));
}

Diagnostic overflowingLoop(const Loop& loop, const Thread& thread) {
  return faultAt(loop.site, Rule::Overflow, "the loop's next value, ", thread.registers[loop.induction], " + ",
                 thread.registers[loop.step], ", does not fit 64 bits, in ", describe(thread));
}

Diagnostic endlessLoop(const Loop& loop, const Thread& thread) {
  return faultAt(loop.site, Rule::Usage, "the simulator gives this loop up as endless after ", loop.mostRounds,
                 " rounds, in ", describe(thread));
}

Diagnostic divergence(const Program& program, const Thread& waiting, const Thread& absent) {
  const Instruction& there = program.code[absent.next];
  const Meeting& meeting = meetingAt(program, waiting);
  Diagnostic fault = faultAt(meeting.site, Rule::DivergentBarrier, describe(waiting), " reaches this ", meeting.noun);
  if (there.opcode == Opcode::End) {
    fault.message += concat(", but ", describeOther(absent, waiting), " finishes without it");
  } else if (waiting.next != absent.next) {
    fault.message += concat(", but ", describeOther(absent, waiting), " goes past it");
    addNote(fault, program.meetings[there.detail].site, describeOther(absent, waiting), " waits at this ",
            program.meetings[there.detail].noun);
  } else {
    const Register round =
        *std::ranges::find_if(meeting.rounds, [&](Register r) { return waiting.registers[r] != absent.registers[r]; });
    fault.message += concat(" in round ", waiting.registers[round], " of a loop, but ", describeOther(absent, waiting),
                            " in round ", absent.registers[round]);
  }
  return fault;
}

Diagnostic differentTiles(const Program& program, const Access& tile, const Thread& one, const Thread& other) {
  return faultAt(tile.site, Rule::DivergentBarrier, describe(one), " and thread ", other.index(),
                 " name different tiles of '", program.buffers[tile.buffer].name, "' in one instruction");
}

Diagnostic differentMulticasts(const Program& program, const Access& tile, const Thread& thread) {
  return faultAt(tile.site, Rule::DivergentBarrier, "block (", join(thread.block()), ") copies another tile to '",
                 program.buffers[tile.buffer].name, "' than the rest of its cluster");
}

Diagnostic deadlock(const Program& program, const Thread& waiting, std::span<const Thread> threads) {
  const PhaseStep& step = meetingAt(program, waiting).phase.value();  // NOLINT(bugprone-unchecked-optional-access)
  Diagnostic fault = faultAt(meetingAt(program, waiting).site, Rule::Deadlock, describe(waiting),
                             " waits for a slot of '", program.buffers[step.pipeline].name,
                             step.isFull ? "' that no producer will fill" : "' that is never released");
  const auto other = std::ranges::find_if(threads, [&](const Thread& each) { return each.next != waiting.next; });
  if (other == threads.end()) return fault;
  if (program.code[other->next].opcode == Opcode::End) {
    fault.message += concat(", as ", describeOther(*other, waiting), " has finished");
  } else {
    addNote(fault, meetingAt(program, *other).site, describeOther(*other, waiting), " waits at this ",
            meetingAt(program, *other).noun);
  }
  return fault;
}

Diagnostic partialWarp(const Program& program, const Thread& waiting) {
  const Meeting& meeting = meetingAt(program, waiting);
  return faultAt(meeting.site, Rule::DivergentBarrier, describe(waiting), " reaches this ", meeting.noun,
                 ", which needs ", meeting.width,
                 meeting.width == kWarpSize ? " lanes, but its warp has " : " threads, but its warp group has ",
                 (waiting.index() < program.threads - program.producers ? program.threads - program.producers
                                                                        : program.producers) %
                     meeting.width);
}

}  // namespace tenon::simulator
