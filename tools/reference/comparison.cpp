// The limits on one output and on the norm of all.
#include "tools/reference/comparison.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

#include "contracts/text.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct FloatRange {
  int fractionBits;
  int leastExponent;  // of a normal number
  double overflow;    // the least magnitude that rounds to infinity
};

FloatRange rangeOf(Element element) {
  if (element == Element::F16) return {.fractionBits = 10, .leastExponent = -14, .overflow = 0x1.ffep15};
  if (element == Element::BF16) return {.fractionBits = 7, .leastExponent = -126, .overflow = 0x1.ffp127};
  return {.fractionBits = 23, .leastExponent = -126, .overflow = 0x1.ffffffp127};
}

double ratio(double error, double limit) { return error == 0 ? 0 : error / limit; }

// `counted` is what there would be too few of for the limit on the norm.
std::string messageOf(const Comparison& result, std::string_view name, std::string_view counted) {
  if (result.outputs == 0) return "there are no outputs";
  const OutputError& worst = result.worst;
  std::string norm = result.normApplies ? concat(std::setprecision(3), "limit ", result.relativeLimit)
                                        : concat("no limit below ", result.tolerance.leastOutputs, " ", counted);
  if (std::isinf(result.relativeLimit)) norm = "only each output has a limit";
  const std::string failures =
      result.failedOutputs == 0 ? "" : concat(result.failedOutputs, " of ", result.outputs, " outputs are wrong; ");
  return concat(failures, std::setprecision(3), "relative error ", result.relativeError, " (", norm, "); the worst is ",
                name, "[", join(worst.index), "] = ", std::setprecision(8), worst.value, " against ", worst.reference,
                ", at ", std::setprecision(3), worst.share, " times its limit");
}

}  // namespace

Tally::Tally(Element output, Tolerance tolerance) : output_(output), tolerance_(tolerance) {}

// Half the distance between neighbouring values of the output type. The tolerances are stated for f32 outputs, so those
// get only what no f32 can avoid: the rounding of a subnormal.
double Tally::roundingAt(double magnitude) const {
  const FloatRange range = rangeOf(output_);
  const int exponent = output_ == Element::F32 ? range.leastExponent : std::ilogb(std::min(magnitude, range.overflow));
  return std::ldexp(0.5, std::max(exponent, range.leastExponent) - range.fractionBits);
}

void Tally::remember(double reference) {
  if (std::ssize(distinct_) < tolerance_.leastOutputs) distinct_.insert(reference);
}

void Tally::add(int64_t index, double value, double reference, double scale) {
  double limit = tolerance_.output * scale;
  double share = 0;
  if (!std::isfinite(reference) || std::isnan(value)) {
    share = value == reference || (std::isnan(value) && std::isnan(reference)) ? 0 : kInfinity;
  } else if (std::isinf(value)) {
    share = ratio(std::max(0.0, rangeOf(output_).overflow - (value > 0 ? reference : -reference)), limit);
  } else {
    const double error = std::abs(value - reference);
    // What was rounded may lie in the binade above the reference's.
    const double rounding = roundingAt(std::min(std::abs(value), std::abs(reference) + limit));
    limit += rounding;
    share = ratio(error, limit);
    errorSquares_ += error * error;
    referenceSquares_ += reference * reference;
    roundingSquares_ += rounding * rounding;
    remember(reference);
  }
  ++outputs_;
  if (share > 1) ++failedOutputs_;
  if (worstIndex_ < 0 || share > worst_.share) {
    worstIndex_ = index;
    worst_ = {.value = value, .reference = reference, .limit = limit, .share = share};
  }
}

void Tally::merge(const Tally& other) {
  outputs_ += other.outputs_;
  failedOutputs_ += other.failedOutputs_;
  errorSquares_ += other.errorSquares_;
  referenceSquares_ += other.referenceSquares_;
  roundingSquares_ += other.roundingSquares_;
  for (const double reference : other.distinct_) remember(reference);
  if (worstIndex_ < 0 || other.worst_.share > worst_.share) {
    worstIndex_ = other.worstIndex_;
    worst_ = other.worst_;
  }
}

Comparison Tally::finish(std::string_view name, const Shape& shape, int64_t independent) const {
  const double norm = std::sqrt(referenceSquares_);
  const int64_t least = tolerance_.leastOutputs;
  const int64_t distinct = std::ssize(distinct_);
  Comparison result = {.tolerance = tolerance_,
                       .outputs = outputs_,
                       .failedOutputs = failedOutputs_,
                       .relativeError = ratio(std::sqrt(errorSquares_), norm),
                       .relativeLimit = tolerance_.norm + (norm == 0 ? 0 : std::sqrt(roundingSquares_) / norm),
                       .normApplies = std::min(distinct, independent) >= least,
                       .worst = worst_};
  if (std::isinf(worst_.share) && !std::isfinite(worst_.value)) result.relativeError = kInfinity;
  result.passed = failedOutputs_ == 0 && (!result.normApplies || result.relativeError <= result.relativeLimit);
  if (outputs_ > 0) {
    result.worst.index.resize(shape.size());
    int64_t rest = worstIndex_;
    for (size_t axis = shape.size(); axis-- > 0;) {
      result.worst.index[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
  }
  result.message = messageOf(result, name,
                             outputs_ < least   ? "outputs"
                             : distinct < least ? "distinct outputs"
                                                : "inner values");
  return result;
}

}  // namespace tenon
