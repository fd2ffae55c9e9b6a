// What the test cases that use a rig share.
#pragma once

#include <catch2/catch.hpp>

#include "tests/kernels/rig.h"

namespace tenon {

// Unlike `text.empty()`, it shows the text when it fails.
inline auto isEmpty() { return Catch::Equals(""); }

inline Call product(const std::string& w, int64_t n, int64_t k, int64_t t, const std::string& x = "f32",
                    const std::string& y = "f32") {
  return {{{"N", n}, {"K", k}, {"T", t}}, {{"w", w}, {"x", x}, {"y", y}}};
}

}  // namespace tenon
