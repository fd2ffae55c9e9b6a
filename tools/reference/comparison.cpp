// The limits on one output and on the norm of all.
#include "tools/reference/comparison.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iomanip>
#include <limits>

#include "contracts/text.h"

namespace tenon {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The least magnitude that rounds beyond the largest value.
double overflowOf(FloatLayout layout) {
  const double largest = largestOf(layout);
  return largest + std::ldexp(0.5, std::ilogb(largest) - layout.fractionBits);
}

double ratio(double error, double limit) { return error == 0 ? 0 : error / limit; }

std::vector<int64_t> placeOf(int64_t index, const Shape& shape) {
  std::vector<int64_t> place(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return place;
}

std::string describe(const OutputError& worst, std::string_view name) {
  const std::string share =
      worst.limit > 0 ? concat(", at ", std::setprecision(3), worst.share, " times its limit") : "";
  return concat("the worst is ", name, "[", join(worst.index), "] = ", std::setprecision(8), worst.value, " against ",
                worst.reference, share);
}

}  // namespace

void Tally::Norm::add(const Norm& other) {
  *this = {errors + other.errors, references + other.references, allowed + other.allowed, roundings + other.roundings};
}

bool Tally::Norm::holds() const { return std::sqrt(errors) <= std::sqrt(allowed) + std::sqrt(roundings); }
double Tally::Norm::error() const { return ratio(std::sqrt(errors), std::sqrt(references)); }
double Tally::Norm::limit() const { return (std::sqrt(allowed) + std::sqrt(roundings)) / std::sqrt(references); }

// Half the distance between neighbouring values of the output type. Limits are stated for f32 outputs, so those get
// only what no f32 can avoid: the rounding of a subnormal, or of a value that has no other error.
double Tally::roundingAt(double magnitude, bool isExact) const {
  if (!isFloat(output_)) return 0;
  const FloatLayout layout = layoutOf(output_);
  const int least = 1 - layout.bias();
  const int exponent = output_ == Element::F32 && !isExact ? least : std::ilogb(std::min(magnitude, largestOf(layout)));
  return std::ldexp(0.5, std::max(exponent, least) - layout.fractionBits);
}

void Tally::rank(int64_t index, const OutputError& error) {
  const auto badness = [](const OutputError& each) {
    return std::pair(each.share, each.limit ? 0 : std::fmax(std::abs(each.value - each.reference), 0));
  };
  if (worstIndex_ >= 0 && badness(error) <= badness(worst_)) return;
  worstIndex_ = index;
  worst_ = error;
}

void Tally::add(int64_t index, double value, double reference, std::optional<double> limit) {
  if (isByteFloat(output_) && std::abs(reference) > largestOf(layoutOf(output_)))
    reference = std::copysign(largestOf(layoutOf(output_)), reference);
  if (!limit && (accuracy_ == 0 || !isFloat(output_))) limit = 0;
  const double reach = limit.value_or(std::isinf(accuracy_) ? 0 : accuracy_ * std::abs(reference));
  double share = 0;
  if (!std::isfinite(reference) || std::isnan(value)) {
    share = value == reference || (std::isnan(value) && std::isnan(reference)) ? 0 : kInfinity;
  } else if (std::isinf(value)) {
    share = ratio(std::max(0.0, overflowOf(layoutOf(output_)) - (value > 0 ? reference : -reference)), reach);
  } else {
    const double error = std::abs(value - reference);
    // What was rounded may lie in the binade above the reference's.
    const double rounding = roundingAt(std::min(std::abs(value), std::abs(reference) + reach), limit == 0);
    if (limit != 0) {
      const double allowed = std::isinf(accuracy_) ? kInfinity : accuracy_ * reference;
      const Norm own{error * error, reference * reference, allowed * allowed, rounding * rounding};
      norm_.add(own);
      if (!limit) unlimited_.add(own);
      if (!normApplies()) distinct_.insert(std::bit_cast<uint64_t>(reference + 0.0));
    }
    if (limit) share = ratio(error, *limit += rounding);
  }
  ++outputs_;
  if (share > 1) ++failedOutputs_;
  rank(index, {.value = value, .reference = reference, .limit = limit, .share = share});
}

void Tally::merge(const Tally& other) {
  outputs_ += other.outputs_;
  failedOutputs_ += other.failedOutputs_;
  norm_.add(other.norm_);
  unlimited_.add(other.unlimited_);
  for (auto each = other.distinct_.begin(); each != other.distinct_.end() && !normApplies(); ++each)
    distinct_.insert(*each);
  if (!failedRow_) failedRow_ = other.failedRow_;
  if (other.worstIndex_ >= 0) rank(other.worstIndex_, other.worst_);
}

void Tally::mergeRow(const Tally& row, int64_t firstIndex) {
  if (!failedRow_ && row.normApplies() && !row.norm_.holds()) failedRow_ = {firstIndex, row.norm_};
  merge(row);
}

Comparison Tally::finish(std::string_view name, const Shape& shape) const {
  Comparison result = {
      .outputs = outputs_,
      .failedOutputs = failedOutputs_,
      .relativeError = std::isinf(worst_.share) && !std::isfinite(worst_.value) ? kInfinity : norm_.error(),
      .relativeLimit = norm_.references == 0 ? accuracy_ : norm_.limit(),
      .normApplies = normApplies(),
      .worst = worst_,
      .message = "there are no outputs"};
  const bool isWholeRight = !normApplies() || norm_.holds();
  result.passed = failedOutputs_ == 0 && isWholeRight && !failedRow_ && unlimited_.holds();
  if (outputs_ == 0) return result;
  result.worst.index = placeOf(worstIndex_, shape);
  std::string norm = normApplies()
                         ? concat(std::setprecision(3), "limit ", result.relativeLimit)
                         : concat("no limit below ", least_, outputs_ < least_ ? " outputs" : " distinct outputs");
  if (std::isinf(result.relativeLimit) || accuracy_ == 0) norm = "only each output has a limit";
  result.message = failedOutputs_ == 0 ? "" : concat(failedOutputs_, " of ", outputs_, " outputs are wrong");
  // Values that must be exact do not count for the norm.
  if (failedOutputs_ == 0 || result.relativeError > 0) {
    result.message += concat(failedOutputs_ == 0 ? "" : "; ", std::setprecision(3), "relative error ",
                             result.relativeError, " (", norm, ")");
  }
  if (isWholeRight && !unlimited_.holds())
    result.message += concat(std::setprecision(3), ", but ", unlimited_.error(), " in those without a 'within'");
  if (failedRow_ && isWholeRight) {
    const std::vector<int64_t> place = placeOf(failedRow_->first, shape);
    result.message += concat(std::setprecision(3), ", but ", failedRow_->second.error(), " in the row ", name, "[",
                             join(std::span(place).first(place.size() - 1)), "]");
  }
  result.message += "; " + describe(result.worst, name);
  return result;
}

}  // namespace tenon
