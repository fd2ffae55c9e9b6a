// Looks kinds of products up.
#include "dialect/tensor_cores.h"

#include <mlir/IR/TypeUtilities.h>

#include "contracts/text.h"

namespace tenon::ir {

std::string ProductKind::typesInPtx(Element a, Element b) const {
  return concat(sumsInPtx, ".", inputsInPtx[a == inputs[0] ? 0 : 1], ".", inputsInPtx[b == inputs[0] ? 0 : 1]);
}

const ProductKind& productKindOf(Element input) {
  const auto* found = llvm::find_if(kProductKinds, [&](const ProductKind& kind) { return kind.takes(input); });
  return found != kProductKinds.end() ? *found : kProductKinds.front();
}

Element productInputOf(mlir::Type type, bool isUnsigned) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  if (element.isInteger(8)) return isUnsigned ? Element::U8 : Element::I8;
  if (mlir::isa<mlir::Float8E4M3FNType>(element)) return Element::E4M3;
  if (mlir::isa<mlir::Float8E5M2Type>(element)) return Element::E5M2;
  if (element.isBF16()) return Element::BF16;
  return element.isF16() ? Element::F16 : Element::F32;
}

}  // namespace tenon::ir
