// Writes the parameters and the first lines of a batched kernel.
#include "compiler/cuda/batch.h"

#include "contracts/text.h"

namespace tenon::cuda {

std::string enterSlice(const std::vector<Pointer>& pointers, std::vector<std::string>& parameters, Body& body) {
  const auto parameter = [&](const char* type, const std::string& wish) {
    std::string name = body.claim(wish);
    parameters.push_back(concat("\n    ", type, " ", name));
    return name;
  };
  const std::string first = parameter("unsigned", "first_slice");
  const std::string depth = parameter("unsigned", "slice_depth");
  const std::string width = parameter("unsigned", "batch_width");
  const std::string slice = body.declare("const unsigned", "slice", concat(first, " + blockIdx.z / ", depth));
  const std::string outer = body.declare("const unsigned", "slice_outer", concat(slice, " / ", width));
  const std::string inner = body.declare("const unsigned", "slice_inner", concat(slice, " % ", width));
  for (const auto& [type, name] : pointers) {
    const std::string outerShare = parameter("unsigned", name + "_outer_share");
    const std::string innerShare = parameter("unsigned", name + "_inner_share");
    const std::string outerBytes = parameter("unsigned long long", name + "_outer_bytes");
    const std::string innerBytes = parameter("unsigned long long", name + "_inner_bytes");
    body.line(concat(name, " = (", type, ")((const char*)", name, " + ", outer, " / ", outerShare, " * ", outerBytes,
                     " + ", inner, " / ", innerShare, " * ", innerBytes, ");"));
  }
  return body.declare("const unsigned", "slice_z", "blockIdx.z % " + depth);
}

}  // namespace tenon::cuda
