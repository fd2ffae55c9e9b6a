// The rules of views.
#include "dispatcher/frame.h"

#include <numeric>

namespace tenon {
namespace {

class Verdict {
 public:
  explicit Verdict(std::vector<Failure>* failures) : failures_(failures) {}

  // `describe` gives the predicate's text and its values; it runs only for an explanation.
  template <class Describe>
  [[gnu::always_inline]] bool require(bool holds, const OperandRule& rule, Describe describe) {
    if (holds) [[likely]]
      return true;
    isGood = false;
    if (failures_ != nullptr) record(rule, describe);
    return false;
  }

  bool isGood = true;

 private:
  template <class Describe>
  [[gnu::cold, gnu::noinline]] void record(const OperandRule& rule, Describe describe) {
    failures_->emplace_back(describe(rule.parameter->name)).predicate.location = rule.parameter->location;
  }

  std::vector<Failure>* failures_;
};

Failure outOfRange(const Variable& variable, int64_t value, int64_t most) {
  return {{concat("range(", variable.spelling(), ", 0, ", most, ")"), {}}, {{variable.spelling(), value}}};
}

Failure layoutFailure(std::string text, const OperandRule& rule, const Argument& view) {
  Failure failure{{std::move(text), {}}};
  for (int axis = 0; axis < rule.rank; ++axis) {
    failure.values.emplace_back(Variable{Variable::Kind::Extent, rule.parameter->name, axis}.spelling(),
                                view.extents[axis]);
    if (axis + 1 == rule.rank) break;
    failure.values.emplace_back(Variable{Variable::Kind::Stride, rule.parameter->name, axis}.spelling(),
                                view.strides[axis]);
  }
  return failure;
}

// Each axis must step over all that the axes with smaller strides span.
[[gnu::always_inline]] inline bool overlapsItself(const Argument& view, int outerAxes, int64_t rowUnits) {
  for (int axis = 0; axis < outerAxes; ++axis) {
    int64_t inner = rowUnits;
    for (int other = 0; other < outerAxes; ++other) {
      if (std::pair(view.strides[other], axis) < std::pair(view.strides[axis], other)) {
        inner += (view.extents[other] - 1) * view.strides[other];
      }
    }
    if (view.extents[axis] > 1 && view.strides[axis] < inner) return true;
  }
  return false;
}

[[gnu::always_inline]] inline bool requireExtent(int64_t extent, const OperandRule& rule, int axis, Verdict& verdict) {
  return verdict.require(extent >= 0 && extent <= kMaxExtent, rule, [&rule, axis, extent](const std::string& name) {
    const Expr& written = rule.parameter->shape[axis];
    return outOfRange(written.isName() ? Variable{.name = written.text} : Variable{Variable::Kind::Extent, name, axis},
                      extent, kMaxExtent);
  });
}

// As `loadView`, for a tiled format. Of the request's strides it reads only that between the matrices of a stack: the
// rows' stride and alignment are the first plane's.
[[gnu::noinline]] int64_t loadTiled(const Argument& view, const OperandRule& rule, Verdict& verdict, int64_t* slots) {
  const int outer = rule.rank - 2;
  bool inRange = true;
  for (int axis = 0; axis < rule.rank; ++axis) {
    slots[kExtentSlot + axis] = view.extents[axis];
    slots[kStrideSlot + axis] = axis < outer ? view.strides[axis] : 1;
    inRange &= requireExtent(view.extents[axis], rule, axis, verdict);
  }
  slots[kAlignmentSlot] = 0;
  inRange &= verdict.require(slots[kStrideSlot] >= 0, rule, [&view](const std::string& name) {
    return outOfRange({Variable::Kind::Stride, name, 0}, view.strides[0], INT64_MAX);
  });
  if (!inRange) return 0;

  const int64_t matrices = outer > 0 ? view.extents[0] : 1;
  const int64_t n = view.extents[outer];
  const int64_t k = view.extents[outer + 1];
  const Tiling& first = rule.storage.planes.front();
  const int64_t rows = first.rowsOf(n);
  const int64_t rowUnits = slots[kStrideSlot + outer] = first.rowUnitsOf(k);
  const std::optional<int64_t> size = rule.storage.sizeOf(n, k);
  if (matrices == 0 || rows == 0) return 0;
  int64_t pitch = 0;
  int64_t span = 0;
  const bool overflows = !size || __builtin_mul_overflow(matrices > 1 ? view.strides[0] : 0, first.unitBytes, &pitch) ||
                         __builtin_mul_overflow(matrices - 1, pitch, &span) ||
                         __builtin_add_overflow(span, *size, &span);
  const auto bits = static_cast<uint64_t>(view.value | pitch | (rows > 1 ? rowUnits * first.unitBytes : 0));
  slots[kAlignmentSlot] = static_cast<int64_t>(bits & -bits & INT64_MAX);
  verdict.require(!overflows || k == 0, rule, [&](const std::string& name) {
    Failure failure = layoutFailure("a span of " + name + " whose size in bytes fits 63 bits", rule, view);
    failure.values.erase(failure.values.end() - 2);  // the stride that is not read
    return failure;
  });
  const int64_t excess = view.value & (kMatrixAlignment - 1);
  verdict.require(excess == 0, rule, [excess](const std::string& name) {
    return Failure{{concat("a base of ", name, " on a multiple of ", kMatrixAlignment, " bytes"), {}},
                   {{concat("address(", name, ") % ", kMatrixAlignment), excess}}};
  });
  verdict.require(pitch % kMatrixAlignment == 0, rule, [&view](const std::string& name) {
    return Failure{{concat("each matrix of ", name, " on a multiple of ", kMatrixAlignment, " bytes"), {}},
                   {{concat("stride(", name, ", 0)"), view.strides[0]}}};
  });
  return overflows || k == 0 ? 0 : span;
}

// Fills the view's slots, and gives its span in bytes: 0 if it is empty or breaks a rule. It is inlined so that a
// constant `rank` unrolls its loops.
[[gnu::always_inline]] inline int64_t loadView(const Argument& view, const OperandRule& rule, int rank,
                                               Verdict& verdict, int64_t* slots) {
  const int outerAxes = rank - 1;
  int64_t& alignment = slots[kAlignmentSlot];
  const int64_t unit = rule.storage.unitBytes;
  bool inRange = true;
  bool hasRows = true;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t extent = view.extents[axis];
    slots[kExtentSlot + axis] = extent;
    slots[kStrideSlot + axis] = axis < outerAxes ? view.strides[axis] : 1;
    inRange &= requireExtent(extent, rule, axis, verdict);
    if (axis == outerAxes) break;
    inRange &= verdict.require(view.strides[axis] >= 0, rule, [&view, axis](const std::string& name) {
      return outOfRange({Variable::Kind::Stride, name, axis}, view.strides[axis], INT64_MAX);
    });
    hasRows = hasRows && extent > 0;
  }
  alignment = 0;
  if (!inRange || !hasRows) return 0;

  int64_t rowUnits = view.extents[outerAxes];
  if (rule.storage.blockValues > 1) apply(TermOp::CeilDiv, rowUnits, rule.storage.blockValues, 0, rowUnits);
  rowUnits *= rule.storage.blockUnits;
  int64_t span = rowUnits;
  auto bits = static_cast<uint64_t>(view.value);
  bool overflows = false;
  for (int axis = 0; axis < outerAxes; ++axis) {
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(view.extents[axis] - 1, view.strides[axis], &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
    if (view.extents[axis] > 1) bits |= static_cast<uint64_t>(view.strides[axis]) * unit;
  }
  overflows |= __builtin_mul_overflow(span, unit, &span);
  alignment = static_cast<int64_t>(bits & -bits & INT64_MAX);
  if (!verdict.require(!overflows, rule, [&](const std::string& name) {
        return layoutFailure("a span of " + name + " whose size in bytes fits 63 bits", rule, view);
      })) {
    return 0;
  }
  // Of empty rows too, since the passes and the prover take it for granted.
  verdict.require((view.value & (unit - 1)) == 0, rule, [unit, &alignment](const std::string& name) {
    return Failure{{concat("aligned(", name, ", ", unit, ")"), {}}, {{"alignment(" + name + ")", alignment}}};
  });
  if (rowUnits == 0) return 0;
  if (rule.parameter->access != Access::In) {
    verdict.require(!overlapsItself(view, outerAxes, rowUnits), rule, [&](const std::string& name) {
      return layoutFailure("no overlap of the written view " + name + " with itself", rule, view);
    });
  }
  return span;
}

// Whether the output may have the input's memory, and has just that: each element lies on its counterpart.
[[gnu::noinline]] bool isInPlace(const Argument& output, const OperandRule& outputRule, const Argument& input,
                                 const OperandRule& inputRule) {
  bool isSame = inputRule.parameter->overwriter == outputRule.parameter->name && output.value == input.value &&
                outputRule.storage.unitBytes == inputRule.storage.unitBytes &&
                output.batchExtents == input.batchExtents;
  for (int axis = 0; isSame && axis < inputRule.rank; ++axis) {
    isSame = output.extents[axis] == input.extents[axis] &&
             (axis + 1 == inputRule.rank || input.extents[axis] == 1 || output.strides[axis] == input.strides[axis]);
  }
  for (int axis = 0; axis < kBatchAxes; ++axis)
    isSame = isSame && (input.batchExtents[axis] == 1 || output.batchStrides[axis] == input.batchStrides[axis]);
  return isSame;
}

// Against the operands before it.
[[gnu::always_inline]] inline void requireApart(Request request, std::span<const OperandRule> rules, size_t i,
                                                const uint64_t* spans, Verdict& verdict) {
  for (size_t j = 0; j < i && spans[i] > 0; ++j) {
    const bool isWritten = rules[i].parameter->access != Access::In;
    if (spans[j] == 0 || (!isWritten && rules[j].parameter->access == Access::In)) continue;
    const uint64_t distance = static_cast<uint64_t>(request[i].value) - static_cast<uint64_t>(request[j].value);
    if (distance >= spans[j] && -distance >= spans[i]) continue;
    const auto [written, other] = isWritten ? std::pair(i, j) : std::pair(j, i);
    verdict.require(
        isInPlace(request[written], rules[written], request[other], rules[other]), rules[written],
        [&input = *rules[other].parameter](const std::string& name) {
          const char* unless = input.overwriter == name ? ", unless they have one address and one layout" : "";
          return Failure{{concat("no overlap of the written view ", name, " with ", input.name, unless), {}}};
        });
  }
}

Failure batchFailure(std::string text, const std::string& name, const Argument& view) {
  Failure failure{{std::move(text), {}}};
  for (int axis = 0; axis < kBatchAxes; ++axis) {
    failure.values.emplace_back(concat("batch_extent(", name, ", ", axis, ")"), view.batchExtents[axis]);
    if (view.batchExtents[axis] != 1)
      failure.values.emplace_back(concat("batch_stride(", name, ", ", axis, ")"), view.batchStrides[axis]);
  }
  return failure;
}

bool fitsBatch(const Argument& view, const OperandRule& rule, const BatchAxes& batch, Verdict& verdict) {
  bool inRange = true;
  bool fits = true;
  for (int axis = 0; axis < kBatchAxes; ++axis) {
    const int64_t extent = view.batchExtents[axis];
    inRange &= extent >= 0 && extent <= kMaxExtent && view.batchStrides[axis] >= 0;
    const bool divides = extent > 0 && batch[axis] % extent == 0;
    fits &= rule.batching == Batching::None
                ? extent == 1
                : extent == batch[axis] || (rule.batching == Batching::Broadcast && divides);
  }
  return verdict.require(inRange, rule, [&](const std::string& name) {
    return batchFailure(concat("batch extents of ", name, " from 0 to ", kMaxExtent, ", and no negative stride"), name,
                        view);
  }) && verdict.require(fits, rule, [&](const std::string& name) {
    if (rule.batching == Batching::None) return batchFailure("no batch axes on " + name, name, view);
    const char* verb = rule.batching == Batching::Full ? " that equal [" : " that divide [";
    return batchFailure(concat("batch extents of ", name, verb, join(batch), "]"), name, view);
  });
}

// From the span and the alignment of one slice to those of the whole view.
int64_t widen(const Argument& view, const OperandRule& rule, int64_t sliceBytes, Verdict& verdict, int64_t& alignment) {
  const int64_t unit = rule.storage.unitBytes;
  int64_t span = sliceBytes;
  uint64_t steps = 0;
  bool overflows = false;
  for (int axis = 0; axis < kBatchAxes; ++axis) {
    if (view.batchExtents[axis] == 0) return 0;
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(view.batchExtents[axis] - 1, view.batchStrides[axis], &reach);
    overflows |= __builtin_mul_overflow(reach, unit, &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
    if (view.batchExtents[axis] > 1) steps |= static_cast<uint64_t>(view.batchStrides[axis]) * unit;
  }
  // Empty rows have addresses too.
  if (sliceBytes == 0 && alignmentOf(view, rule) == 0) return 0;
  if (!verdict.require(!overflows || sliceBytes == 0, rule, [&](const std::string& name) {
        return batchFailure("a span of " + name + " whose size in bytes fits 63 bits", name, view);
      })) {
    return 0;
  }
  const uint64_t bits = steps | static_cast<uint64_t>(alignment);
  alignment = static_cast<int64_t>(bits & -bits & INT64_MAX);
  verdict.require(!rule.storage.isTiled() || steps % kMatrixAlignment == 0, rule, [&](const std::string& name) {
    return batchFailure(concat("each slice of ", name, " on a multiple of ", kMatrixAlignment, " bytes"), name, view);
  });
  if (sliceBytes == 0) return 0;
  if (rule.parameter->access == Access::In) return span;

  // The batch axes join the outer ones. A tiled slice counts as one row.
  const int outerAxes = rule.storage.isTiled() ? 0 : rule.rank - 1;
  Argument whole = view;
  std::ranges::copy(view.batchExtents, &whole.extents[outerAxes]);
  std::ranges::copy(view.batchStrides, &whole.strides[outerAxes]);
  int64_t rowUnits = (sliceBytes - 1) / unit + 1;
  for (int axis = 0; axis < outerAxes; ++axis) rowUnits -= (view.extents[axis] - 1) * view.strides[axis];
  verdict.require(!overlapsItself(whole, outerAxes + kBatchAxes, rowUnits), rule, [&](const std::string& name) {
    return batchFailure("no overlap of the written view " + name + " with itself", name, view);
  });
  return span;
}

// For a request whose first slices obey the rules, and have these spans. Gives the number of slices.
[[gnu::noinline]] int64_t loadBatch(Request request, std::span<const OperandRule> rules, uint64_t* spans,
                                    Verdict& verdict, int64_t* words) {
  const BatchAxes batch = batchOf(request, rules);
  for (size_t i = 0; i < rules.size(); ++i) {
    if (!fitsBatch(request[i], rules[i], batch, verdict)) return 0;
  }
  const int64_t slices = batch[0] * batch[1];
  for (size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].batching == Batching::Full &&
        !verdict.require(slices <= kMaxExtent, rules[i], [&](const std::string& name) {
          return batchFailure(concat("at most ", kMaxExtent, " slices in a batch"), name, request[i]);
        })) {
      return 0;
    }
    int64_t& alignment = words[i * kSlotsPerArgument + kAlignmentSlot];
    spans[i] = widen(request[i], rules[i], static_cast<int64_t>(spans[i]), verdict, alignment);
    requireApart(request, rules, i, spans, verdict);
  }
  return slices;
}

}  // namespace

BatchAxes batchOf(Request request, std::span<const OperandRule> rules) {
  const auto full = std::ranges::find(rules, Batching::Full, &OperandRule::batching);
  return full == rules.end() ? kNoBatch : request[full - rules.begin()].batchExtents;
}

int64_t alignmentOf(const Argument& view, const OperandRule& rule) {
  const Storage& storage = rule.storage;
  auto common = static_cast<uint64_t>(view.value);
  const auto addAxis = [&](int64_t extent, int64_t stride) {
    if (extent > 1) common = std::gcd(common, static_cast<uint64_t>(stride) * storage.unitBytes);
  };
  for (int axis = 0; axis + 1 < rule.rank; ++axis) {
    const Tiling* tiles = storage.isTiled() && axis + 2 == rule.rank ? &storage.planes.front() : nullptr;
    const int64_t extent = tiles != nullptr ? tiles->rowsOf(view.extents[axis]) : view.extents[axis];
    if (extent == 0) return 0;
    addAxis(extent, tiles != nullptr ? tiles->rowUnitsOf(view.extents[axis + 1]) : view.strides[axis]);
  }
  for (int axis = 0; axis < kBatchAxes; ++axis) addAxis(view.batchExtents[axis], view.batchStrides[axis]);
  return static_cast<int64_t>(common);
}

bool Frame::load(Request request, std::span<const OperandRule> rules, std::vector<Failure>* failures) {
  if (request.size() != rules.size()) [[unlikely]]
    failUsage("this op has ", rules.size(), " parameters, and the request has ", request.size(), " arguments");
  request_ = request;
  rules_ = rules;
  slices_ = 1;
  Verdict verdict(failures);
  std::array<uint64_t, kMaxParameters>& spans = spans_;
  bool isBatched = false;
  for (size_t i = 0; i < rules.size(); ++i) {
    int64_t* slots = &words_[i * kSlotsPerArgument];
    slots[0] = request[i].value;
    spans[i] = 0;
    isBatched |= request[i].isBatched();
    if (rules[i].rank == 0) continue;
    if (rules[i].storage.isTiled() && rules[i].rank > 1) {
      spans[i] = loadTiled(request[i], rules[i], verdict, slots);
    } else {
      spans[i] = rules[i].rank == 2 ? loadView(request[i], rules[i], 2, verdict, slots)
                                    : loadView(request[i], rules[i], rules[i].rank, verdict, slots);
    }
  }
  if (isBatched && verdict.isGood) [[unlikely]] {
    slices_ = loadBatch(request, rules, spans.data(), verdict, words_.data());
  } else {
    for (size_t i = 1; i < rules.size(); ++i) requireApart(request, rules, i, spans.data(), verdict);
  }
  return verdict.isGood;
}

void Frame::completeAlignments() {
  for (size_t i = 0; i < rules_.size(); ++i) {
    int64_t& alignment = words_[i * kSlotsPerArgument + kAlignmentSlot];
    if (rules_[i].rank > 0 && alignment != 0) alignment = alignmentOf(request_[i], rules_[i]);
  }
}

}  // namespace tenon
