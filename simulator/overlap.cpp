// Compares the spans of a launch's stable operands with those that earlier launches write.
#include "simulator/overlap.h"

namespace tenon::simulator {
namespace {

OperandSpan spanOf(const Buffer& operand, const Thread& thread) {
  const auto word = [&](Register source) { return static_cast<uint64_t>(thread.registers[source]); };
  uint64_t elements = word(operand.extents.back());
  for (size_t axis = 0; axis < operand.strides.size(); ++axis)
    elements += (word(operand.extents[axis]) - 1) * word(operand.strides[axis]);
  if (std::ranges::any_of(operand.extents, [&](Register extent) { return word(extent) == 0; })) elements = 0;
  const uint64_t base = word(operand.base);
  return {operand.name, operand.site.location, base, base + elements * operand.elementBytes};
}

}  // namespace

std::optional<Diagnostic> startBeside(std::vector<OperandSpan>& running, const Program& program, const Thread& thread) {
  // Such a kernel starts only once all before it have ended.
  if (!program.awaitsPrevious) running.clear();
  for (const Buffer& buffer : program.buffers) {
    if (!buffer.isStable) continue;
    const OperandSpan read = spanOf(buffer, thread);
    for (const OperandSpan& written : running) {
      if (std::max(read.begin, written.begin) >= std::min(read.end, written.end)) continue;
      return Diagnostic{Rule::DataRace,
                        read.location,
                        concat("'", read.name, "' is stable, but a step that may still be running writes it"),
                        {{written.location, concat("that step has it as '", written.name, "'")}}};
    }
  }
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind == Buffer::Kind::Out || buffer.kind == Buffer::Kind::InOut)
      running.push_back(spanOf(buffer, thread));
  }
  return std::nullopt;
}

}  // namespace tenon::simulator
