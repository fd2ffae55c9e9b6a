// The ops that have a reference.
#include "tools/reference/reference.h"

#include "contracts/diagnostic.h"
#include "tools/reference/mul_mat.h"

namespace tenon {
namespace {

const HostTensor& operand(const NamedTensors& operands, const std::string& name) {
  const auto found = operands.find(name);
  if (found == operands.end()) failUsage("the reference needs an operand named '", name, "'");
  return found->second;
}

Comparison mulMat(const NamedTensors& operands) {
  return checkMulMat(operand(operands, "w"), operand(operands, "x"), operand(operands, "y"));
}

}  // namespace

Reference findReference(std::string_view op) {
  static const std::map<std::string_view, Reference> kReferences = {{"mul_mat", mulMat}};
  const auto found = kReferences.find(op);
  return found == kReferences.end() ? nullptr : found->second;
}

}  // namespace tenon
