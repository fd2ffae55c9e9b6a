// `distinct` and `sorted`.
#include "simulator/promises.h"

#include <cstring>
#include <unordered_map>

#include "simulator/arithmetic.h"

namespace tenon::simulator {

std::optional<Diagnostic> findBrokenPromise(const Program& program, const Thread& thread) {
  for (const Buffer& buffer : program.buffers) {
    if (!buffer.isDistinct && !buffer.isSorted) continue;
    const auto valueAt = [&](int64_t index) -> int64_t {
      uint64_t bits = 0;
      const auto* row = reinterpret_cast<const std::byte*>(thread.registers[buffer.base]);
      std::memcpy(&bits, row + index * buffer.elementBytes, buffer.elementBytes);
      const Scalar type{static_cast<uint8_t>(64 - 8 * buffer.elementBytes)};
      return buffer.isUnsigned ? static_cast<int64_t>(bits) : signExtend(bits, type);
    };
    const auto broken = [&](const char* promise, int64_t first, int64_t second) {
      const auto spell = [&](int64_t index) { return concat(buffer.name, "[", index, "] = ", valueAt(index)); };
      return Diagnostic{
          Rule::ContractMismatch, buffer.site.location,
          concat("the caller promises ", promise, "(", buffer.name, "), but ", spell(first), " and ", spell(second))};
    };
    std::unordered_map<int64_t, int64_t> places;
    for (int64_t i = 0; i < thread.registers[buffer.extents.front()]; ++i) {
      if (buffer.isSorted && i > 0 && valueAt(i - 1) > valueAt(i)) return broken("sorted", i - 1, i);
      if (!buffer.isDistinct || valueAt(i) < 0) continue;
      if (const auto [first, isNew] = places.try_emplace(valueAt(i), i); !isNew)
        return broken("distinct", first->second, i);
    }
  }
  return std::nullopt;
}

}  // namespace tenon::simulator
