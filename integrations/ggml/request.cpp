// Reshapes views, and writes them as the API's tensors.
#include "integrations/ggml/request.h"

#include <span>

#include "integrations/ggml/hardware.h"

namespace tenon::ggml {

Operand::Operand(const Tensor& tensor, Role role)
    : role(role),
      tensor(&tensor),
      format(tensor.type),
      blockValues(tensor.blockValues),
      blockBytes(tensor.blockBytes),
      shape(tensor.extents.rbegin(), tensor.extents.rend()),
      offset(tensor.offset) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t bytes = tensor.strides[axis];
    if (bytes % tensor.blockBytes != 0 && tensor.extents[axis] > 1)
      throw Inexpressible("a stride of " + std::to_string(bytes) + " bytes splits an element of " + tensor.describe());
    // ggml's innermost stride leads from one block to the next.
    strides.push_back(axis == 0 && bytes == tensor.blockBytes ? 1 : bytes / tensor.blockBytes * tensor.blockValues);
  }
}

Operand::Operand(std::string format, std::vector<int64_t> shape, Role role)
    : role(role), format(std::move(format)), shape(std::move(shape)) {}

Operand Operand::ofConstants(const std::vector<float>& values) {
  Operand result = Operand("f32", {}, Role::Stable).denseAs({std::ssize(values)});
  for (const float value : values) result.constants.push_back(std::bit_cast<int32_t>(value));
  return result;
}

Operand Operand::ofIntegers(const std::vector<int32_t>& values) {
  Operand result = Operand("i32", {}, Role::Stable).denseAs({std::ssize(values)});
  result.constants = values;
  return result;
}

Operand Operand::ofFloat(float value) {
  Operand result("f32", {}, Role::Scalar);
  result.scalar = std::bit_cast<uint32_t>(value);
  return result;
}

Operand Operand::ofInt(int64_t value) {
  Operand result("i64", {}, Role::Scalar);
  result.scalar = value;
  return result;
}

Operand Operand::withAxis(size_t axis, int64_t extent, int64_t stride) const {
  Operand result = *this;
  result.shape.insert(result.shape.begin() + static_cast<ptrdiff_t>(axis), extent);
  result.strides.insert(result.strides.begin() + static_cast<ptrdiff_t>(axis), stride);
  return result;
}

Operand Operand::withoutAxis(size_t axis) const {
  if (shape[axis] != 1) throw Inexpressible(tensor->describe() + " has an axis too many");
  Operand result = *this;
  result.shape.erase(result.shape.begin() + static_cast<ptrdiff_t>(axis));
  result.strides.erase(result.strides.begin() + static_cast<ptrdiff_t>(axis));
  return result;
}

Operand Operand::swapped(size_t first, size_t second) const {
  Operand result = *this;
  std::swap(result.shape[first], result.shape[second]);
  std::swap(result.strides[first], result.strides[second]);
  return result;
}

Operand Operand::split(size_t axis, int64_t outerExtent) const {
  if (outerExtent == 0 || shape[axis] % outerExtent != 0)
    throw Inexpressible(tensor->describe() + " cannot be split in " + std::to_string(outerExtent));
  const int64_t inner = shape[axis] / outerExtent;
  return slice(axis, 0, inner).withAxis(axis, outerExtent, inner * strides[axis]);
}

Operand Operand::slice(size_t axis, int64_t first, int64_t extent) const {
  Operand result = *this;
  result.shape[axis] = extent;
  result.offset += first * strides[axis] / blockValues * blockBytes;
  return result;
}

Operand Operand::denseAs(std::vector<int64_t> extents) const {
  Operand result = *this;
  result.shape = std::move(extents);
  result.strides.assign(result.shape.size(), 1);
  for (size_t axis = result.shape.size() - 1; axis > 0; --axis)
    result.strides[axis - 1] = result.strides[axis] * result.shape[axis];
  return result;
}

Operand Operand::repeatedAs(const Operand& other, size_t axes) const {
  Operand result = *this;
  for (size_t axis = 0; axis < axes; ++axis) {
    if (shape[axis] != 1) continue;
    result.shape[axis] = other.shape[axis];
    if (!strides.empty()) result.strides[axis] = 0;
  }
  return result;
}

Operand Operand::inner(size_t rank) const {
  Operand result = *this;
  while (result.shape.size() > rank) result = result.withoutAxis(0);
  return result;
}

std::optional<Operand> Operand::matrix() const {
  Operand result = *this;
  const size_t rows = shape.size() - 2;
  for (size_t axis = rows; axis-- > 0;) {
    if (result.shape[rows] == 1) result.strides[rows] = strides[axis];
    if (shape[axis] != 1 && strides[axis] != result.shape[rows] * result.strides[rows]) return std::nullopt;
    result.shape[rows] *= std::exchange(result.shape[axis], 1);
  }
  return result;
}

int64_t Operand::spanBytes() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (shape[axis] == 0) return 0;
    last += (shape[axis] - 1) * strides[axis];
  }
  return strides.empty() ? tensor->denseBytes() : (last / blockValues + 1) * blockBytes;
}

std::string Request::fingerprint() const {
  std::string bytes = op;
  const auto add = [&](std::span<const int64_t> numbers) {
    bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  };
  for (const Operand& each : operands) {
    bytes.append(" ").append(each.format).append(" ");
    add(std::to_array<int64_t>({std::ssize(each.shape), std::ssize(each.strides),
                                each.offset % static_cast<int64_t>(kAlignment), each.scalar}));
    add(each.shape);
    add(each.strides);
  }
  return bytes;
}

std::vector<tenon_tensor> Request::tensors() const {
  std::vector<tenon_tensor> result;
  for (const Operand& each : operands) {
    const void* data = each.role == Operand::Role::Scalar ? &each.scalar : nullptr;
    const int64_t* strides = each.strides.empty() ? nullptr : each.strides.data();
    result.push_back(tensor(data, each.format.c_str(), each.shape, strides));
    result.back().byte_offset = each.offset;
  }
  return result;
}

}  // namespace tenon::ggml
