// Random inputs by the rules that an op's declaration can name.
#pragma once

#include "contracts/op_declaration.h"
#include "tools/data/tensor.h"

namespace tenon {

struct Draw {
  DrawRule::Kind kind = DrawRule::Kind::Normal;
  std::vector<double> arguments = {1};
  bool isFirstOfKind = true;  // among its op's rules
};

// It depends only on the seed and the name, on every machine. Throws if the rule does not suit the format.
HostTensor drawTensor(const Draw& draw, const Format& format, const Shape& shape, uint64_t seed,
                      const std::string& name);

}  // namespace tenon
