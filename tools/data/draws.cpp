// One function for each rule.
#include "tools/data/draws.h"

#include <algorithm>
#include <cmath>
#include <random>

#include <llvm/Support/xxhash.h>

#include "tools/data/experts.h"

namespace tenon {
namespace {

using Kind = DrawRule::Kind;

class Drawing {
 public:
  Drawing(const Format& format, const Shape& shape, uint64_t seed)
      : isWhole_(format.element && !isFloat(*format.element)),
        length_(rowLength(shape)),
        random_(seed),
        values_(valueCount(shape)) {}

  std::vector<double> draw(const Draw& draw) && {
    const double first = draw.arguments.front();
    if (draw.kind == Kind::Uniform) fill(first, draw.arguments.back());
    if (draw.kind == Kind::Counts) drawCounts(first);
    if (draw.kind == Kind::Offsets) drawOffsets(first);
    if (draw.kind == Kind::Mask) std::ranges::generate(values_, [&] { return fraction() < first ? -INFINITY : 0; });
    return std::move(values_);
  }

 private:
  double fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  // Both ends count for an integer.
  double between(double least, double most) {
    if (!isWhole_) return least + (fraction() * (most - least));
    return std::ceil(least) + static_cast<double>(random_() % static_cast<uint64_t>(std::max(
                                                                  std::floor(most) - std::ceil(least) + 1, 1.0)));
  }

  void fill(double least, double most) {
    std::ranges::generate(values_, [&] { return between(least, most); });
  }

  // Without a positive one, a check would compare only zeros.
  void drawCounts(double most) {
    fill(-1, most);
    if (!values_.empty() && std::ranges::max(values_) < 1) values_.front() = between(1, most);
  }

  void drawOffsets(double total) {
    fill(0, total);
    for (auto row = values_.begin(); row != values_.end(); row += length_) {
      std::sort(row, row + length_);
      row[length_ - 1] = total;
      row[0] = 0;
    }
  }

  bool isWhole_;
  int64_t length_;
  std::mt19937_64 random_;
  std::vector<double> values_;
};

}  // namespace

HostTensor drawTensor(const Draw& draw, const Format& format, const Shape& shape, uint64_t seed,
                      const std::string& name) {
  if (!std::ranges::all_of(draw.arguments, [](double each) { return std::abs(each) <= 0x1p53; }))
    failUsage("cannot draw ", name, " with the arguments ", join(draw.arguments));
  // By name, so that an operand's values do not depend on the order of a kernel's parameters.
  const uint64_t own = seed ^ llvm::xxh3_64bits(name);
  if (draw.kind == Kind::Normal) return randomTensor(format, shape, own, draw.arguments.front());
  const bool isWhole = format.element && !isFloat(*format.element);
  if (draw.kind != Kind::Uniform && (draw.kind == Kind::Mask ? isWhole || !format.element : !isWhole))
    failUsage("the op's draw of ", name, " makes ", draw.kind == Kind::Mask ? "floats" : "integers", ", not ",
              format.name);
  // Witnesses and timings rest on an op's first choices following from the seed alone.
  if (draw.kind == Kind::Choices)
    return convert(chooseExperts(shape, static_cast<int64_t>(draw.arguments.front()), draw.isFirstOfKind ? seed : own),
                   format);
  return encodeTensor(format, shape, Drawing(format, shape, own).draw(draw));
}

}  // namespace tenon
