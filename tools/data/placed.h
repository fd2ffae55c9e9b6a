// Lays a tensor out as a kernel will see it: strided, offset, and with poison all around.
#pragma once

#include <optional>

#include "tools/data/tensor.h"

namespace tenon {

// Both count values, and must be whole blocks. A tiled format takes no stride, and its offset counts bytes.
struct Placement {
  // Of the second-last axis; the outer axes follow densely from it. Below the row length, rows overlap.
  std::optional<int64_t> stride = {};
  // The base's distance from a multiple of kBufferAlignment.
  int64_t offset = 0;
};

// All in bytes.
struct Layout {
  std::vector<int64_t> strides;  // one for each axis; the last is the size of a block
  int64_t baseOffset = 0;        // from the start of the storage, which is a multiple of kBufferAlignment
  int64_t storageSize = 0;
};

// Allocates no storage. Fails on a placement that is negative, splits a block, or overflows 63 bits.
Layout layoutOf(const Format& format, const Shape& shape, const Placement& placement = {});

// Every byte outside the view, and at least 256 on either side of it, is 0xff: NaN in each float type and in f16
// scales.
class PlacedTensor {
 public:
  // The view is poison too, so an output that is not written shows.
  PlacedTensor(const Format& format, const Shape& shape, const Placement& placement = {});
  // Where rows overlap the later one wins, so a reference must be given gather(), not `tensor`.
  explicit PlacedTensor(const HostTensor& tensor, const Placement& placement = {});

  PlacedTensor(PlacedTensor&&) = default;
  PlacedTensor& operator=(PlacedTensor&&) = default;

  const Format& format() const { return *format_; }
  const Shape& shape() const { return shape_; }
  const Layout& layout() const { return layout_; }
  std::span<std::byte> storage() { return {storage_.get(), static_cast<size_t>(layout_.storageSize)}; }
  std::span<const std::byte> storage() const { return {storage_.get(), static_cast<size_t>(layout_.storageSize)}; }

  // A dense copy of the view.
  HostTensor gather() const;
  // Of a tiled format: its planes as they are, padding included, in a u8 tensor with zeros between them.
  HostTensor gatherPlanes() const;

  // The first byte outside the view that is no longer poison, counted from the base: negative if it lies before it.
  std::optional<int64_t> firstTouchedGap() const;

 private:
  // Calls `visit(offset in the storage, offset in a dense tensor, size)` for each row, or each plane, in turn.
  template <class Visit>
  void forEachRow(Visit visit) const;
  void copyOut(std::span<std::byte> bytes) const;

  const Format* format_;
  Shape shape_;
  Layout layout_;
  std::shared_ptr<std::byte> storage_;
};

}  // namespace tenon
