// The loops over whole rows, which would be too slow in bytecode.
#include "tools/reference/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <llvm/Support/Parallel.h>

#include "contracts/diagnostic.h"

namespace tenon::reference {

const double* RowCache::rowOf(const Array& array, int64_t row) {
  const int64_t length = rowLength(array.shape);
  if (array.format == nullptr) return array.cells.data() + (row * length);
  auto known = std::ranges::find(arrays_, &array, &decltype(arrays_)::value_type::first);
  if (known == arrays_.end()) known = arrays_.emplace(known, &array, std::make_unique<Lines>());
  Line& line = (*known->second)[row % known->second->size()];
  if (line.row != row) {
    if (&line == latest_) evicted_.swap(line.values);
    line.row = row;
    line.values.resize(length);
    array.format->decoder(array.bytes + array.format->bytesOf(row * length), line.values);
  }
  latest_ = &line;
  return line.values.data();
}

std::pair<double, double> dot(const double* a, const double* b, int64_t length) {
  // Four independent sums let the additions overlap.
  using Lanes = double __attribute__((vector_size(32)));
  Lanes sums = {};
  Lanes squares = {};
  int64_t k = 0;
  for (; k + 4 <= length; k += 4) {
    const Lanes terms = Lanes{a[k], a[k + 1], a[k + 2], a[k + 3]} * Lanes{b[k], b[k + 1], b[k + 2], b[k + 3]};
    sums += terms;
    squares += terms * terms;
  }
  for (; k < length; ++k) {
    sums[0] += a[k] * b[k];
    squares[0] += (a[k] * b[k]) * (a[k] * b[k]);
  }
  return {sums[0] + sums[1] + sums[2] + sums[3], std::sqrt(squares[0] + squares[1] + squares[2] + squares[3])};
}

int64_t integerAt(const Array& array, int64_t position) {
  uint64_t bits = 0;
  std::memcpy(&bits, array.bytes + array.format->bytesOf(position), array.format->blockBytes);
  return wrapTo(array.format->element.value_or(Element::I64), bits);
}

namespace {

// Two i64 that differ must not be one double.
double expectedInteger(const Array& output, int64_t position, double actual) {
  const int64_t expected =
      wrapTo(output.actual->format->element.value_or(Element::I64), std::bit_cast<uint64_t>(output.cells[position]));
  const bool looksEqual = static_cast<double>(expected) == actual && expected != integerAt(*output.actual, position);
  return looksEqual ? std::nextafter(actual, 0) : static_cast<double>(expected);
}

}  // namespace

Tally tally(const Array& output, int64_t firstIndex) {
  constexpr int64_t kValuesInPart = 1 << 16;
  const Format& format = *output.actual->format;
  const Element element = format.element.value_or(Element::F32);
  const bool hasLimits = std::ranges::any_of(output.limits, [](double limit) { return limit > 0; });
  Tally empty(element, output.accuracy, output.least >= 0 ? output.least : hasLimits ? kLongRow : 0);
  if (output.cells.empty()) return empty;
  const int64_t length = rowLength(output.shape);
  const int64_t rows = std::ssize(output.cells) / length;
  const int64_t rowsInPart = std::max<int64_t>(1, kValuesInPart / length);
  std::vector<Tally> parts((rows + rowsInPart - 1) / rowsInPart, empty);
  llvm::parallelFor(0, parts.size(), [&](size_t part) {
    std::vector<double> values(length);
    const int64_t firstRow = static_cast<int64_t>(part) * rowsInPart;
    for (int64_t first = firstRow * length; first < std::min(firstRow + rowsInPart, rows) * length; first += length) {
      format.decoder(output.actual->bytes + format.bytesOf(first), values);
      Tally row = empty;
      for (int64_t k = 0; k < length; ++k) {
        const double limit = output.limits[first + k];
        double expected = output.cells[first + k];
        if (!output.holdsFloats) expected = expectedInteger(output, first + k, values[k]);
        if (limit == kUnwritten) continue;
        (length >= kLongRow ? row : parts[part])
            .add(firstIndex + first + k, values[k], expected, limit == kNoLimit ? std::nullopt : std::optional(limit));
      }
      if (length >= kLongRow) parts[part].mergeRow(row, firstIndex + first);
    }
  });
  Tally all = empty;
  for (const Tally& part : parts) all.merge(part);
  return all;
}

}  // namespace tenon::reference
