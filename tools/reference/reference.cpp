// The ops that have a reference.
#include "tools/reference/reference.h"

#include "contracts/diagnostic.h"
#include "tools/reference/experts.h"
#include "tools/reference/layers.h"
#include "tools/reference/mul_mat.h"
#include "tools/reference/projections.h"

namespace tenon {
namespace {

Comparison mulMat(const NamedTensors& operands) {
  return checkMulMat(operand(operands, "w"), operand(operands, "x"), operand(operands, "y"));
}

Comparison mulMatAdd(const NamedTensors& operands) {
  return checkMulMatAdd(operand(operands, "w"), operand(operands, "x"), operand(operands, nameBefore("y")),
                        operand(operands, "y"));
}

Comparison mulMatBias(const NamedTensors& operands) {
  return checkMulMatBias(operand(operands, "w"), operand(operands, "x"), operand(operands, "bias"),
                         operand(operands, "y"));
}

Comparison mulMatSwiglu(const NamedTensors& operands) {
  return checkMulMatSwiglu(operand(operands, "gate"), operand(operands, "up"), operand(operands, "x"),
                           operand(operands, "y"));
}

Comparison mulMatId(const NamedTensors& operands) {
  return checkMulMatId(operand(operands, "w"), operand(operands, "x"), operand(operands, "ids"),
                       operand(operands, "y"));
}

Comparison sparseMoe(const NamedTensors& operands) {
  const auto experts = [&](const std::string& prefix) {
    return Experts{operand(operands, prefix + "router"), operand(operands, prefix + "gate"),
                   operand(operands, prefix + "up"), operand(operands, prefix + "down")};
  };
  return checkSparseMoe(experts(""), experts("shared_"), operand(operands, "x"), operand(operands, "ids"),
                        operand(operands, nameBefore("y")), operand(operands, "y"));
}

}  // namespace

const HostTensor& operand(const NamedTensors& operands, const std::string& name) {
  const auto found = operands.find(name);
  if (found == operands.end()) failUsage("the reference needs an operand named '", name, "'");
  return found->second;
}

Reference findReference(std::string_view op) {
  static const std::map<std::string_view, Reference> kReferences = {{"attn_input_proj", checkAttnInputProj},
                                                                    {"gdn_input_proj_record", checkGdnRecord},
                                                                    {"gdn_input_proj_snapshot", checkGdnSnapshot},
                                                                    {"mul_mat", mulMat},
                                                                    {"mul_mat_add", mulMatAdd},
                                                                    {"mul_mat_bias", mulMatBias},
                                                                    {"mul_mat_id", mulMatId},
                                                                    {"mul_mat_swiglu", mulMatSwiglu},
                                                                    {"sparse_moe", sparseMoe}};
  const auto found = kReferences.find(op);
  return found == kReferences.end() ? findLayerReference(op) : found->second;
}

}  // namespace tenon
