// Draws ids of experts and counts them, and repeats matrices.
#include "tools/data/experts.h"

#include <random>
#include <set>

#include <llvm/Support/Parallel.h>

namespace tenon {

HostTensor chooseExperts(const Shape& shape, int64_t experts, uint64_t seed) {
  const int64_t choices = std::max<int64_t>(experts, 1);
  std::mt19937_64 random(seed);
  std::set<int32_t> named;
  return makeTensor(formatOf(Element::I32), shape, [&](std::span<std::byte> bytes) {
    const std::span ids(reinterpret_cast<int32_t*>(bytes.data()), bytes.size() / sizeof(int32_t));
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (i % rowLength(shape) % choices == 0) named.clear();
      const size_t wanted = named.size() + 1;
      while (named.size() < wanted) named.insert(ids[i] = static_cast<int32_t>(random() % choices));
    }
  });
}

HostTensor repeatExperts(const HostTensor& stack, int64_t experts) {
  return makeTensor(*stack.format, {experts, stack.shape[1], stack.shape[2]}, [&](std::span<std::byte> bytes) {
    const size_t pitch = stack.bytes.size() / stack.shape[0];
    llvm::parallelFor(0, experts, [&](size_t expert) {
      std::ranges::copy(stack.bytes.subspan(expert % stack.shape[0] * pitch, pitch),
                        bytes.subspan(expert * pitch).begin());
    });
  });
}

int64_t countChosen(const HostTensor& ids, int64_t experts) {
  std::set<double> named;
  for (const double id : decodeTensor(ids)) {
    if (id >= 0 && id < static_cast<double>(experts)) named.insert(id);
  }
  return std::ssize(named);
}

}  // namespace tenon
