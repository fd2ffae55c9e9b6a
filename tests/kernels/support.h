// What the test cases that use a rig share.
#pragma once

#include <catch2/catch.hpp>

#include "tests/kernels/rig.h"

namespace tenon {

// Unlike `text.empty()`, it shows the text when it fails.
inline auto isEmpty() { return Catch::Equals(""); }

inline const std::vector<std::string> kBlockFormats{"q4_0", "q4_1", "q5_0", "q5_1",   "q8_0",   "q2_K",  "q3_K",
                                                    "q4_K", "q5_K", "q6_K", "iq4_nl", "iq4_xs", "mxfp4", "nvfp4"};
inline const std::vector<std::string> kPlanarFormats{"q4_g64", "q4_g128", "q5_g64", "q6_g64",        "q8_g32",
                                                     "q4_z32", "q4_z64",  "q8_z32", "nvfp4_swizzled"};

inline std::vector<std::string> packableFormats() {
  std::vector<std::string> names{"f16", "bf16", "f8_e4m3"};
  names.insert(names.end(), kBlockFormats.begin(), kBlockFormats.end());
  names.insert(names.end(), kPlanarFormats.begin(), kPlanarFormats.end());
  return names;
}

inline Call product(const std::string& w, int64_t n, int64_t k, int64_t t, const std::string& x = "f32",
                    const std::string& y = "f32") {
  return {{{"N", n}, {"K", k}, {"T", t}}, {{"w", w}, {"x", x}, {"y", y}}};
}

inline Call placed(Call call, std::map<std::string, Placement> placements) {
  call.placements = std::move(placements);
  return call;
}

// The call with its random activations changed by `edit(token, k, value)`.
inline Call withActivations(Call call, const std::function<double(int64_t, int64_t, double)>& edit) {
  const Shape shape{call.values.at("T"), call.values.at("K")};
  const Format& format = *findFormat(call.types.at("x"));
  std::vector<double> values = decodeTensor(randomTensor(format, shape, 7));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = edit(i / shape[1], i % shape[1], values[i]);
  call.inputs["x"] = encodeTensor(format, shape, values);
  return call;
}

}  // namespace tenon
