// Sizes, allocates and converts tensors.
#include "tools/data/tensor.h"

#include <algorithm>
#include <array>
#include <new>
#include <unistd.h>
#include <utility>

#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"

namespace tenon {
namespace {

void expectWholeBlocks(const Format& format, const Shape& shape) {
  if (rowLength(shape) % format.blockValues == 0) return;
  failUsage(describe(format, shape), " cannot be stored: its row length, ", rowLength(shape),
            ", is no multiple of the block of ", format.blockValues, " values");
}

}  // namespace

std::string describe(const Format& format, const Shape& shape) { return concat(format.name, "[", join(shape), "]"); }

int64_t valueCount(const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    failUsage("the shape [", join(shape), "] has a negative extent");
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count)) {
      failUsage("the shape [", join(shape), "] is too large: its number of values overflows 63 bits");
    }
  }
  return count;
}

int64_t tiledSize(const Format& format, const Shape& shape) {
  if (shape.size() < 2) failUsage(describe(format, shape), " cannot be stored: a tiled format has two axes or more");
  valueCount(shape);
  expectWholeBlocks(format, shape);
  const std::optional<int64_t> one =
      std::ranges::max(shape) > kMaxExtent ? std::nullopt : format.tiles.sizeOf(shape.end()[-2], shape.back());
  int64_t size = one.value_or(0);
  const int64_t padding = shape.size() > 2 ? kPlaneAlignment - 1 : 0;
  if (!one || __builtin_add_overflow(size, padding, &size) ||
      __builtin_mul_overflow(size & ~padding, valueCount({shape.begin(), shape.end() - 2}), &size)) {
    failUsage(describe(format, shape), " is too large for a tiled format");
  }
  return size;
}

int64_t storedBytes(const Format& format, const Shape& shape) {
  const Format& stored = format.base != nullptr ? *format.base : format;
  return stored.tiles.isTiled() ? tiledSize(stored, shape) : byteSize(stored, shape);
}

int64_t byteSize(const Format& format, const Shape& shape) {
  if (format.isOpaque()) return tiledSize(format, shape);
  const int64_t count = valueCount(shape);
  expectWholeBlocks(format, shape);
  int64_t size = 0;
  if (__builtin_mul_overflow(count / format.blockValues, format.blockBytes, &size)) {
    failUsage(describe(format, shape), " is too large: its size in bytes overflows 63 bits");
  }
  return size;
}

std::shared_ptr<std::byte> allocateBytes(int64_t size, const std::string& purpose) {
  // The system would grant more than it has, and kill the process when the pages are touched.
  const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (size > physical) failUsage(purpose, " needs ", size, " bytes, and this machine's memory has ", physical);
  constexpr std::align_val_t kAlignment{kBufferAlignment};
  auto* bytes = static_cast<std::byte*>(operator new(size, kAlignment, std::nothrow));
  if (bytes == nullptr) failUsage("out of memory: ", purpose, " needs ", size, " bytes");
  return {bytes, [](std::byte* memory) { operator delete(memory, kAlignment); }};
}

HostTensor makeTensor(const Format& format, const Shape& shape, const std::function<void(std::span<std::byte>)>& fill) {
  const int64_t size = byteSize(format, shape);
  const auto memory = allocateBytes(size, describe(format, shape));
  const std::span bytes(memory.get(), size);
  fill(bytes);
  return {.format = &format, .shape = shape, .bytes = bytes, .owner = memory};
}

HostTensor generateTensor(const Format& format, const Shape& shape,
                          const std::function<void(int64_t, std::span<double>)>& produce) {
  const Encoder encode = format.requireEncoder();
  const int64_t count = valueCount(shape);
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    llvm::parallelFor(0, (count + kPieceValues - 1) / kPieceValues, [&](size_t piece) {
      const int64_t first = static_cast<int64_t>(piece) * kPieceValues;
      std::array<double, kPieceValues> buffer;
      const auto values = std::span(buffer).first(std::min(kPieceValues, count - first));
      produce(first, values);
      encode(values, bytes.data() + format.bytesOf(first));
    });
    if (format.finish != nullptr) format.finish(bytes);
  });
}

HostTensor encodeTensor(const Format& format, const Shape& shape, std::span<const double> values) {
  if (std::ssize(values) != valueCount(shape)) {
    failUsage(describe(format, shape), " holds ", valueCount(shape), " values, not ", values.size());
  }
  const Encoder encode = format.requireEncoder();
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    encode(values, bytes.data());
    if (format.finish != nullptr) format.finish(bytes);
  });
}

std::vector<double> decodeTensor(const HostTensor& tensor) {
  const Decoder decode = tensor.format->requireDecoder();
  std::vector<double> values(valueCount(tensor.shape));
  decode(tensor.bytes.data(), values);
  return values;
}

HostTensor takeRows(const HostTensor& matrix, std::span<const int64_t> rows) {
  const Format& format = *matrix.format;
  const auto isInside = [&](int64_t row) { return row >= 0 && row < matrix.shape.end()[-2]; };
  if (format.isOpaque() || matrix.shape.size() < 2 || !std::ranges::all_of(rows, isInside))
    failUsage("cannot take these rows of ", describe(format, matrix.shape));
  const int64_t size = format.bytesOf(matrix.shape.back());
  Shape shape = matrix.shape;
  const int64_t height = std::exchange(shape.end()[-2], std::ssize(rows));
  return makeTensor(format, shape, [&](std::span<std::byte> bytes) {
    llvm::parallelFor(0, valueCount({shape.begin(), shape.end() - 1}), [&](size_t i) {
      const size_t from = (i / rows.size() * height) + rows[i % rows.size()];
      std::ranges::copy(matrix.bytes.subspan(from * size, size), bytes.subspan(i * size).begin());
    });
  });
}

HostTensor matrixOf(const HostTensor& tensor, int64_t index) {
  const Shape shape(tensor.shape.end() - 2, tensor.shape.end());
  const int64_t size = byteSize(*tensor.format, shape);
  const int64_t pitch = byteSize(*tensor.format, {1, shape[0], shape[1]});
  return {tensor.format, shape, tensor.bytes.subspan(index * pitch, size), tensor.owner};
}

HostTensor convert(const HostTensor& tensor, const Format& format) {
  if (tensor.format == &format) return tensor;
  const Decoder decode = tensor.format->requireDecoder();
  return generateTensor(format, tensor.shape, [&](int64_t first, std::span<double> values) {
    decode(tensor.bytes.data() + tensor.format->bytesOf(first), values);
  });
}

}  // namespace tenon
