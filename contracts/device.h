// The GPU, as far as contracts and kernels can see it.
#pragma once

#include <algorithm>
#include <array>

#include "contracts/signature.h"
#include "contracts/term.h"

namespace tenon {

inline constexpr std::array kArchitectures{80, 86, 89, 90, 100, 120};
// Those of an H100 or H200. They stand in where there is no GPU.
inline constexpr int kUsualMultiprocessors = 132;
inline constexpr int kMaxMultiprocessors = 1024;
// The variable that sources call `multiprocessors`. No parameter can have this name.
inline constexpr const char* kMultiprocessors = "device.multiprocessors";

inline bool isDeviceVariable(std::string_view spelling) { return spelling == "arch" || spelling == kMultiprocessors; }

// One launch has at most this many blocks along y and z. A longer grid takes several launches, of a kernel that is
// compiled with this constant.
inline constexpr int kMaxGridYZ = 65535;
inline constexpr const char* kLongGrid = "grid.is_long";

struct Device {
  Device(int arch, int multiprocessors = kUsualMultiprocessors) : arch(arch), multiprocessors(multiprocessors) {}

  // By the spellings of their variables.
  Values values() const { return {{"arch", arch}, {kMultiprocessors, multiprocessors}}; }

  int arch;  // one of kArchitectures
  int multiprocessors;
};

// The shared memory of a multiprocessor, in bytes. The driver keeps some of it for each block.
inline constexpr int kReservedSharedBytes = 1024;
inline constexpr int kLeastSharedBytes = 100 * 1024;
inline constexpr auto kLargerSharedBytes =
    std::to_array<std::pair<int, int>>({{80, 164 * 1024}, {90, 228 * 1024}, {100, 228 * 1024}});

inline int sharedBytesOfMultiprocessor(int arch) {
  const auto* larger = std::ranges::find(kLargerSharedBytes, arch, &std::pair<int, int>::first);
  return larger == kLargerSharedBytes.end() ? kLeastSharedBytes : larger->second;
}

// What each of `resident` blocks can have.
inline Term sharedLimit(Terms& terms, Term arch, Term resident) {
  const auto shareOf = [&](int bytes) {
    return terms.make(TermOp::Sub, terms.make(TermOp::Div, terms.constant(bytes), resident),
                      terms.constant(kReservedSharedBytes));
  };
  Term limit = shareOf(kLeastSharedBytes);
  for (const auto& [which, bytes] : kLargerSharedBytes)
    limit = terms.make(TermOp::Select, terms.make(TermOp::Equal, arch, terms.constant(which)), shareOf(bytes), limit);
  return limit;
}

}  // namespace tenon
