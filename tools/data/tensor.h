// Dense tensors in the host's memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dispatcher/request.h"
#include "tools/data/format.h"

namespace tenon {

// Row-major. The last extent counts values, also in a block format. Rank 0 holds one value.
using Shape = std::vector<int64_t>;

// Copies share the bytes, which never change and may have any alignment.
struct HostTensor {
  const Format* format = nullptr;
  Shape shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  // In a format that only its source can decode: the same values as f32.
  std::shared_ptr<const HostTensor> decoded = {};
};

// As in "q4_0[4096, 576]".
std::string describe(const Format& format, const Shape& shape);

inline int64_t rowLength(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

// Both fail on a negative extent and on a result beyond 63 bits; byteSize also on rows that are not whole blocks.
int64_t valueCount(const Shape& shape);
int64_t byteSize(const Format& format, const Shape& shape);
// The size of a tiled format's planes, with their padding. Fails likewise, and on fewer than two axes. With more, each
// matrix is padded to a multiple of kPlaneAlignment.
int64_t tiledSize(const Format& format, const Shape& shape);
// The size of the tensor as a model stores it: for a layout, that of its base.
int64_t storedBytes(const Format& format, const Shape& shape);

// Uninitialized, on a multiple of kBufferAlignment. Fails, naming `purpose`, on more than the machine's memory.
std::shared_ptr<std::byte> allocateBytes(int64_t size, const std::string& purpose);

// A new tensor, all of whose bytes `fill` must write.
HostTensor makeTensor(const Format& format, const Shape& shape, const std::function<void(std::span<std::byte>)>& fill);

// A new tensor, encoded from values that `produce(first, values)` gives in pieces, in row-major order from the index
// `first` on. Calls come from several threads and must not throw.
HostTensor generateTensor(const Format& format, const Shape& shape,
                          const std::function<void(int64_t, std::span<double>)>& produce);

HostTensor encodeTensor(const Format& format, const Shape& shape, std::span<const double> values);
std::vector<double> decodeTensor(const HostTensor& tensor);

// These rows, which may repeat, of a matrix or of each one in a stack. The format must not be opaque.
HostTensor takeRows(const HostTensor& matrix, std::span<const int64_t> rows);

// One matrix of a tensor with leading axes, counted row-major over those. It shares the bytes.
HostTensor matrixOf(const HostTensor& tensor, int64_t index);

// The same values in another format, rounded once as its encoder rounds.
HostTensor convert(const HostTensor& tensor, const Format& format);

// Values drawn from 65,536 standard normal samples, rounded or quantized; for integers, uniform ones from -4 (or 0)
// to 60. A value depends only on the seed and its row-major index, on every machine: give each operand its own seed.
// An opaque format gets random bytes. The normal samples are multiplied by `deviation`.
HostTensor randomTensor(const Format& format, const Shape& shape, uint64_t seed, double deviation = 1);

}  // namespace tenon
