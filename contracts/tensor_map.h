// What the emitter and the runtime agree on about a tensor map (CUtensorMap).
//
// Tenon's maps describe no tensor. A map has the size of one box of bytes and the pitch of its rows, and two more axes
// that count steps of 16 bytes from the address 0. The kernel gives the address in its coordinates, so one map serves
// every head, page and slice of an operand. To cut a box short, the kernel starts it further inside the map, and the
// hardware fills what then lies outside with zeros. A box with nothing inside would be read at the address 0, so the
// kernel copies zeros instead.
#pragma once

#include <cstdint>

namespace tenon {

// Each of the two axes of the address has this many bits.
inline constexpr int kAddressAxisBits = 30;
// A map's pitch is a multiple of 16 below this. A view with any other has at most one row, and gets 16.
inline constexpr int kPitchBits = 40;

struct TensorMap {
  int parameter = -1;       // of the kernel, that has the stride; without one, the stride is 1
  int64_t strideBytes = 0;  // of a stride of 1
  int rows = 0;
  int bytes = 0;  // of a row of the box: 32, 64 or 128, which also says how it is swizzled

  bool operator==(const TensorMap&) const = default;
};

}  // namespace tenon
