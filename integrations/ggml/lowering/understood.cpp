// Names the first thing in a node that is not understood.
#include "integrations/ggml/lowering/understood.h"

#include <algorithm>

namespace tenon::ggml {

void expectOnly(const Tensor& node, const Understood& understood) {
  const auto refuse = [&](const char* what, size_t index) {
    throw Inexpressible(std::string(node.op) + " sets " + what + "[" + std::to_string(index) +
                        "], which Tenon does not understand");
  };
  for (size_t i = 0; i < node.sources.size(); ++i) {
    if (node.sources[i] != nullptr && std::ranges::count(understood.sources, i) == 0) refuse("src", i);
  }
  for (size_t i = 0; i < node.parameters.size(); ++i) {
    if (node.parameters[i] != 0 && std::ranges::count(understood.parameters, i) == 0) refuse("op_params", i);
  }
}

Precision precisionAt(const Tensor& node, size_t parameter) {
  using enum Precision;
  const int32_t flag = node.parameters.at(parameter);
  for (const Precision known : {Any, F32, Bf16, F16, Q8, Q4}) {
    if (flag == static_cast<int32_t>(known)) return known;
  }
  throw Inexpressible("Tenon does not know the precision " + std::to_string(flag));
}

}  // namespace tenon::ggml
