// Moves rows between dense tensors and poisoned storage.
#include "tools/data/placed.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "contracts/diagnostic.h"
#include "tools/data/planar.h"

namespace tenon {
namespace {

constexpr std::byte kPoison{0xff};
constexpr int64_t kGuardBytes = kBufferAlignment;

// The base gets no small odd divisor, or it would be luck whether `aligned(x, 12)` holds. Of any 58 numbers in a row,
// one has none of these.
std::shared_ptr<std::byte> allocateStorage(const Layout& layout, const std::string& purpose) {
  constexpr uint64_t kOddPrimes = uint64_t{3} * 5 * 7 * 11 * 13 * 17 * 19 * 23 * 29 * 31;
  constexpr int64_t kSlack = 58 * kBufferAlignment;
  std::shared_ptr<std::byte> memory = allocateBytes(std::min(layout.storageSize, INT64_MAX - kSlack) + kSlack, purpose);
  std::byte* start = memory.get();
  while (std::gcd(reinterpret_cast<uint64_t>(start) + layout.baseOffset, kOddPrimes) != 1) start += kBufferAlignment;
  return {std::move(memory), start};
}

}  // namespace

Layout layoutOf(const Format& format, const Shape& shape, const Placement& placement) {
  const auto multiplyAdd = [&](int64_t a, int64_t b, int64_t c) {
    int64_t result = 0;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
      failUsage(describe(format, shape), " with this stride and offset is too large: its span overflows 63 bits");
    }
    return result;
  };
  const auto toBytes = [&](std::string_view what, int64_t values) {
    if (values < 0) failUsage("the ", what, " of ", describe(format, shape), " is negative: ", values);
    if (values % format.blockValues != 0) {
      failUsage("the ", what, " of ", describe(format, shape), ", ", values, ", is no multiple of the block of ",
                format.blockValues, " values");
    }
    return multiplyAdd(values / format.blockValues, format.blockBytes, 0);
  };

  if (format.tiles.isTiled()) {
    if (placement.stride) failUsage(describe(format, shape), " takes no stride: it is tiled");
    if (placement.offset < 0) failUsage("the offset of ", describe(format, shape), " is negative: ", placement.offset);
    const int64_t base = multiplyAdd(placement.offset, 1, kGuardBytes);
    const int64_t size = multiplyAdd(multiplyAdd(tiledSize(format, shape), 1, base), 1, kGuardBytes);
    std::vector<int64_t> strides(shape.size());
    for (int64_t axis = std::ssize(shape) - 3; axis >= 0; --axis) {
      strides[axis] = axis + 3 == std::ssize(shape) ? tiledSize(format, {1, shape[axis + 1], shape[axis + 2]})
                                                    : multiplyAdd(strides[axis + 1], shape[axis + 1], 0);
    }
    return {std::move(strides), base, size};
  }
  const bool empty = byteSize(format, shape) == 0;
  if (placement.stride && shape.size() < 2) {
    failUsage(describe(format, shape), " takes no stride: it has no second-last axis");
  }
  Layout layout = {.strides = std::vector<int64_t>(shape.size(), format.blockBytes),
                   .baseOffset = multiplyAdd(toBytes("offset", placement.offset), 1, kGuardBytes)};
  int64_t span = empty ? 0 : format.bytesOf(rowLength(shape));
  const int64_t secondLast = std::ssize(shape) - 2;
  for (int64_t axis = secondLast; axis >= 0; --axis) {
    layout.strides[axis] = axis == secondLast ? toBytes("stride", placement.stride.value_or(shape.back()))
                                              : multiplyAdd(layout.strides[axis + 1], shape[axis + 1], 0);
    if (!empty) span = multiplyAdd(shape[axis] - 1, layout.strides[axis], span);
  }
  layout.storageSize = multiplyAdd(multiplyAdd(span, 1, layout.baseOffset), 1, kGuardBytes);
  return layout;
}

template <class Visit>
void PlacedTensor::forEachRow(Visit visit) const {
  const Storage& tiles = format_->tiles;
  const int64_t count = valueCount(shape_);
  if (count == 0) return;
  if (tiles.isTiled()) {
    const int64_t n = shape_.end()[-2];
    const int64_t k = shape_.back();
    const int64_t pitch = tiledSize(*format_, {1, n, k});
    for (int64_t matrix = 0; matrix < count / n / k; ++matrix) {
      for (size_t i = 0; i < tiles.planes.size(); ++i) {
        const Tiling& plane = tiles.planes[i];
        const int64_t start = (matrix * pitch) + tiles.offsetOf(i, n, k).value_or(0);
        visit(layout_.baseOffset + start, start, plane.rowsOf(n) * plane.rowUnitsOf(k) * plane.unitBytes);
      }
    }
    return;
  }
  const int64_t rows = count / rowLength(shape_);
  const int64_t size = format_->bytesOf(rowLength(shape_));
  const int64_t stride = shape_.size() < 2 ? 0 : layout_.strides[shape_.size() - 2];
  for (int64_t row = 0; row < rows; ++row) visit(layout_.baseOffset + (row * stride), row * size, size);
}

PlacedTensor::PlacedTensor(const Format& format, const Shape& shape, const Placement& placement)
    : format_(&format),
      shape_(shape),
      layout_(layoutOf(format, shape, placement)),
      storage_(allocateStorage(layout_, describe(format, shape))) {
  std::ranges::fill(storage(), kPoison);
}

PlacedTensor::PlacedTensor(const HostTensor& tensor, const Placement& placement)
    : PlacedTensor(*tensor.format, tensor.shape, placement) {
  const HostTensor source = format_->tiles.isTiled() ? toPlanes(tensor) : tensor;
  forEachRow([&](int64_t placed, int64_t dense, int64_t size) {
    std::memcpy(storage_.get() + placed, source.bytes.data() + dense, size);
  });
}

void PlacedTensor::copyOut(std::span<std::byte> bytes) const {
  if (format_->tiles.isTiled()) std::ranges::fill(bytes, std::byte{0});
  forEachRow([&](int64_t placed, int64_t dense, int64_t size) {
    std::memcpy(bytes.data() + dense, storage_.get() + placed, size);
  });
}

HostTensor PlacedTensor::gather() const {
  if (format_->tiles.isTiled() && !format_->isOpaque())
    return fromPlanes(*format_, shape_, storage().subspan(layout_.baseOffset, tiledSize(*format_, shape_)));
  return makeTensor(*format_, shape_, [this](std::span<std::byte> bytes) { copyOut(bytes); });
}

HostTensor PlacedTensor::gatherPlanes() const {
  return makeTensor(formatOf(Element::U8), {tiledSize(*format_, shape_)},
                    [this](std::span<std::byte> bytes) { copyOut(bytes); });
}

std::optional<int64_t> PlacedTensor::firstTouchedGap() const {
  std::optional<int64_t> touched;
  int64_t gapStart = 0;
  const auto scanUpTo = [&](int64_t gapEnd) {
    for (int64_t at = gapStart; at < gapEnd && !touched; ++at) {
      if (storage()[at] != kPoison) touched = at - layout_.baseOffset;
    }
  };
  forEachRow([&](int64_t placed, int64_t /*dense*/, int64_t size) {
    scanUpTo(placed);
    gapStart = placed + size;
  });
  scanUpTo(layout_.storageSize);
  return touched;
}

}  // namespace tenon
