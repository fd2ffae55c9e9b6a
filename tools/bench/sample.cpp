// Picks rows and tokens, and reads them out of placed tensors.
#include "tools/bench/sample.h"

#include <algorithm>
#include <cstring>

#include "contracts/diagnostic.h"

namespace tenon {
namespace {

template <class Word>
bool hasAllOnes(const std::byte* bytes, int64_t count) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    Word word = 0;
    std::memcpy(&word, bytes + i * sizeof word, sizeof word);
    found += word == static_cast<Word>(-1) ? 1 : 0;
  }
  return found > 0;
}

}  // namespace

Indices repeatRows(int64_t n) {
  Indices rows(n);
  for (int64_t row = 0; row < n; ++row) rows[row] = row % kDistinctRows;
  return rows;
}

Indices sampleRows(int64_t n) {
  Indices rows(std::min(n, kDistinctRows));
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const int64_t repeats = (n - 1 - i) / kDistinctRows;
    rows[i] = i + kDistinctRows * (repeats * i / (kDistinctRows - 1));
  }
  if (n > 0) rows[(n - 1) % kDistinctRows] = n - 1;
  return rows;
}

Indices sampleTokens(int64_t t) {
  Indices tokens(std::min(t, kSampledTokens));
  for (int64_t i = 1; i < std::ssize(tokens); ++i) tokens[i] = (t - 1) * i / (std::ssize(tokens) - 1);
  return tokens;
}

HostTensor takeSample(const PlacedTensor& tensor, std::span<const Indices* const> axes) {
  const Format& format = tensor.format();
  if (!format.element) failUsage("cannot check a sample of ", describe(format, tensor.shape()));
  Shape shape = tensor.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis] != nullptr) shape[axis] = std::ssize(*axes[axis]);
  }
  const int64_t count = valueCount(shape);
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    for (int64_t value = 0; value < count; ++value) {
      int64_t offset = tensor.layout().baseOffset;
      int64_t rest = value;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        const int64_t index = rest % shape[axis];
        offset += (axes[axis] != nullptr ? (*axes[axis])[index] : index) * tensor.layout().strides[axis];
      }
      std::memcpy(&bytes[value * format.blockBytes], &tensor.storage()[offset], format.blockBytes);
    }
  });
}

bool hasUnwritten(const PlacedTensor& tensor) {
  const Format& format = tensor.format();
  if (!format.element || !isFloat(*format.element) || format.blockBytes == 1) return false;
  const Shape& shape = tensor.shape();
  const int64_t length = rowLength(shape);
  const int64_t stride = shape.size() < 2 ? 0 : tensor.layout().strides[shape.size() - 2];
  const auto scan = tensor.format().blockBytes == 4 ? hasAllOnes<uint32_t> : hasAllOnes<uint16_t>;
  for (int64_t row = 0; row * length < valueCount(shape); ++row) {
    if (scan(&tensor.storage()[tensor.layout().baseOffset + row * stride], length)) return true;
  }
  return false;
}

}  // namespace tenon
