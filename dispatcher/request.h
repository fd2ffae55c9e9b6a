// What an engine asks for, in a form that the dispatcher reads without allocating.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "contracts/element.h"
#include "contracts/signature.h"

namespace tenon {

// Of a device allocation. The tools measure an operand's offset from such a boundary.
inline constexpr int64_t kBufferAlignment = 256;

inline constexpr int kBatchAxes = 2;
using BatchAxes = std::array<int64_t, kBatchAxes>;  // the outer one first
inline constexpr BatchAxes kNoBatch{1, 1};

// One parameter of an op. With batch axes, the address, extents and strides are those of its first slice.
struct Argument {
  int64_t value = 0;      // a view's address; a scalar's value, or a float's bits
  int64_t alignment = 0;  // the dispatcher computes it
  std::array<int64_t, kMaxRank> extents{};
  std::array<int64_t, kMaxRank> strides{};  // in units of the type's storage; the last axis has none
  BatchAxes batchExtents = kNoBatch;
  BatchAxes batchStrides{};  // in units

  bool isBatched() const { return ((batchExtents[0] ^ 1) | (batchExtents[1] ^ 1)) != 0; }
};

// A scalar of that type, as `Argument::value` has it.
inline int64_t wordOf(double value, const std::string& type) {
  const std::optional<Element> element = findElement(type);
  return element && isFloat(*element) ? static_cast<int64_t>(encodeElement(*element, value))
                                      : static_cast<int64_t>(value);
}

// In the order of the op's parameters.
using Request = std::span<const Argument>;

// How an operand takes part in a batch: not at all, with a slice for each of the batch's, or with extents that divide
// the batch's.
enum class Batching : uint8_t { None, Full, Broadcast };

// A slot is the index of one number in a request, when that is read as a row of 64-bit words.
inline constexpr int kSlotsPerArgument = sizeof(Argument) / sizeof(int64_t);
inline constexpr int kAlignmentSlot = offsetof(Argument, alignment) / sizeof(int64_t);
inline constexpr int kExtentSlot = offsetof(Argument, extents) / sizeof(int64_t);
inline constexpr int kStrideSlot = offsetof(Argument, strides) / sizeof(int64_t);

inline int64_t readSlot(Request request, int slot) {
  int64_t value = 0;
  __builtin_memcpy(&value, reinterpret_cast<const std::byte*>(request.data()) + slot * sizeof value, sizeof value);
  return value;
}

}  // namespace tenon
