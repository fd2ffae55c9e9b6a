// Turns an operand's shape and placement into an argument of a request.
#include "tools/cli/request/operand.h"

#include <algorithm>

#include <llvm/Support/MathExtras.h>

namespace tenon::cli {

std::string Operand::writtenShape() const {
  return concat("[", join(parameter->shape, ", ", [](const Expr& each) { return print(each); }), "]");
}

Argument Operand::argument(uint64_t base) const {
  if (format == nullptr) return {.value = scalar};
  const auto times = [](int64_t a, int64_t b) { return __builtin_mul_overflow(a, b, &a) ? INT64_MAX : a; };
  const auto units = [&](int64_t values) { return times(values / storage.blockValues, storage.blockUnits); };
  Argument view{.value =
                    static_cast<int64_t>(base + static_cast<uint64_t>(units(placement.offset)) * storage.unitBytes)};
  if (storage.isTiled()) view.value = static_cast<int64_t>(base + static_cast<uint64_t>(placement.offset));
  const size_t batchAxes = batchShape().size();
  int64_t stride = units(placement.stride.value_or(shape.back()));
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (storage.isTiled() && axis + 3 == shape.size()) stride = tiledPitch() / storage.unitBytes;
    const bool isBatch = axis < batchAxes;
    const size_t at = axis + (isBatch ? kBatchAxes : 0) - batchAxes;
    (isBatch ? view.batchExtents[at] : view.extents[at]) = shape[axis];
    if (axis + 1 == shape.size()) continue;
    (isBatch ? view.batchStrides[at] : view.strides[at]) = stride;
    stride = times(stride, shape[axis]);
  }
  return view;
}

int64_t Operand::tiledPitch() const {
  const auto extent = [&](size_t fromEnd) { return std::clamp<int64_t>(shape[shape.size() - fromEnd], 0, kMaxExtent); };
  const int64_t most = INT64_MAX - kPlaneAlignment;
  return static_cast<int64_t>(
      llvm::alignTo(std::min(storage.sizeOf(extent(2), extent(1)).value_or(most), most), kPlaneAlignment));
}

}  // namespace tenon::cli
