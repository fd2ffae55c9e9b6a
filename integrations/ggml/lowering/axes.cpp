// Splits the axes that repeat, and merges those that follow each other in memory.
#include "integrations/ggml/lowering/axes.h"

#include <algorithm>

namespace tenon::ggml {
namespace {

constexpr size_t kPatchAxes = 3;
constexpr size_t kBatchAxes = 2;

struct Axis {
  int64_t extent;
  std::vector<int64_t> strides;  // of each view
};

std::vector<Axis> axesOf(const Views& views) {
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < views.back().shape.size(); ++axis) {
    const int64_t whole = views.back().shape[axis];
    int64_t period = whole;
    for (const Operand& view : views) period = std::min(period, view.shape.at(axis));
    Axis outer{period > 0 ? whole / period : 0, {}};
    Axis inner{period, {}};
    for (const Operand& view : views) {
      if ((view.shape[axis] != whole && view.shape[axis] != period) || outer.extent * period != whole)
        throw Inexpressible("its tensors have shapes that do not repeat each other");
      outer.strides.push_back(view.shape[axis] == whole ? period * view.strides[axis] : 0);
      inner.strides.push_back(view.strides[axis]);
    }
    for (const Axis& each : {outer, inner}) {
      if (each.extent != 1) axes.push_back(each);
    }
  }
  std::ranges::sort(axes, std::greater(), [](const Axis& axis) { return axis.strides.back(); });
  return axes;
}

void merge(std::vector<Axis>& axes) {
  for (size_t i = axes.size(); i-- > 1;) {
    Axis& outer = axes[i - 1];
    const Axis& inner = axes[i];
    const auto follows = [&](int64_t next, int64_t stride) { return next == inner.extent * stride; };
    if (!std::ranges::equal(outer.strides, inner.strides, follows) ||
        outer.extent > INT32_MAX / std::max<int64_t>(inner.extent, 1))
      continue;
    outer = {outer.extent * inner.extent, inner.strides};
    axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
  }
}

// Rows of one value are contiguous whatever the strides are. The first view's own rows then come last but two.
void makeRows(std::vector<Axis>& axes, size_t views, bool hasColumn) {
  bool hasRows = !axes.empty();
  for (size_t i = 0; hasRows && i < views; ++i)
    hasRows = axes.back().strides[i] == 1 || (hasColumn && i + 2 == views && axes.back().strides[i] == 0);
  if (hasRows) return;
  const auto row = std::ranges::find(axes, 1, [](const Axis& axis) { return axis.strides.front(); });
  if (axes.end() - row > 2) std::rotate(row, row + 1, axes.end() - 1);
  axes.push_back({1, std::vector<int64_t>(views, 1)});
}

}  // namespace

std::vector<Views> inPatches(const Views& views, bool hasColumn) {
  std::vector<Axis> axes = axesOf(views);
  merge(axes);
  makeRows(axes, views.size(), hasColumn);
  while (axes.size() < kPatchAxes + kBatchAxes) axes.insert(axes.begin(), {1, std::vector<int64_t>(views.size())});

  std::vector<Views> all{views};
  for (size_t i = 0; Operand& view : all.front()) {
    view.shape.clear();
    view.strides.clear();
    for (const Axis& axis : axes) {
      view.shape.push_back(axis.extent);
      view.strides.push_back(axis.strides[i]);
    }
    if (std::exchange(view.strides.back(), 1) == 0) view.shape.back() = 1;
    ++i;
  }
  for (size_t axis = 0; axis + kPatchAxes + kBatchAxes < axes.size(); ++axis) {
    for (const Views& whole : std::exchange(all, {})) {
      for (int64_t index = 0; index < axes[axis].extent; ++index) {
        for (Operand& view : all.emplace_back(whole)) view = view.slice(0, index, 1).withoutAxis(0);
      }
    }
  }
  return all;
}

Requests inTurns(const Request& request, size_t repeated) {
  Requests requests{request};
  for (size_t axis = 0; axis < kBatchAxes; ++axis) {
    const int64_t whole = request.operands.front().shape[axis];
    const int64_t period = request.operands[repeated].shape[axis];
    if (period == 1 || period == whole) continue;
    for (const Request& all : std::exchange(requests, {})) {
      for (int64_t first = 0; first < whole; first += period) {
        for (Operand& each : requests.emplace_back(all).operands) {
          if (each.shape.size() < 3 || each.shape[axis] != whole) continue;
          if (each.strides.empty()) each = each.denseAs(each.shape);
          each = each.slice(axis, first, std::min(period, whole - first));
        }
      }
    }
  }
  for (Request& each : requests)
    each.operands[repeated] = each.operands[repeated].repeatedAs(each.operands.front(), kBatchAxes);
  return requests;
}

}  // namespace tenon::ggml
