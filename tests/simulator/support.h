// Runs kernels that are written as MLIR text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "contracts/diagnostic.h"

namespace tenon::test {

struct Geometry {
  int threads = 1;
  std::array<int64_t, 3> grid = {1, 1, 1};
};

// The body starts on line 1. It may use `%t` (the thread), `%b` (the block's x) and `%c0` to `%c512`, all i32, and
// 1,024 bytes of shared memory. The IR is gone before the kernel runs.
std::optional<Diagnostic> simulate(const std::string& body, const std::vector<uint64_t>& arguments,
                                   Geometry geometry = {});

// "ok", or "LINE RULE: MESSAGE" and " | LINE MESSAGE" for each note.
std::string summarize(const std::optional<Diagnostic>& fault);

template <class Container>
uint64_t addressOf(Container& container) {
  return reinterpret_cast<uint64_t>(container.data());
}

// Lines for views with one axis, each named as its value is.
std::string operand(const std::string& access, const std::string& name, const std::string& element, int extent);
std::string load(const std::string& result, const std::string& view, const std::string& index, const std::string& type);
std::string store(const std::string& value, const std::string& view, const std::string& index, const std::string& type);

}  // namespace tenon::test
