// The nodes that only move values.
#include <algorithm>
#include <numeric>
#include <span>

#include "integrations/ggml/lowering/axes.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

void append(Requests& requests, Requests more) { std::ranges::move(more, std::back_inserter(requests)); }

// The blocks of a type that `copy` lacks, as elements of one that it has. A copy within one type keeps their bits.
Operand asUnits(Operand view) {
  if (view.blockValues > 1 && view.strides.back() != 1) throw Inexpressible("its rows of blocks are not contiguous");
  const int64_t unit = std::gcd(view.blockBytes, 4);
  const int64_t units = view.blockBytes / unit;
  view.shape.back() /= view.blockValues;
  view.strides.back() *= view.blockValues;
  for (int64_t& stride : view.strides) stride = stride / view.blockValues * units;
  view.format = unit == 4 ? "i32" : unit == 2 ? "f16" : "f8_e4m3";
  view.blockValues = 1;
  view.blockBytes = unit;
  return view.withAxis(view.shape.size(), units, 1);
}

Request decode(const Operand& from, const Operand& to) {
  std::vector<int32_t> rows(from.shape[2]);
  std::iota(rows.begin(), rows.end(), 0);
  return {"get_rows", {from, Operand::ofIntegers(rows).withAxis(0).withAxis(0).repeatedAs(from, 2), to}};
}

// ggml copies in row-major order between any two shapes. A dense side can take the other's.
Requests copy(Node node) {
  const Operand from = input(node, 0);
  const Operand to = output(node);
  if (node.isDense()) return copyRequests(from, to.denseAs(from.shape));
  if (!node.sources[0]->isDense() && from.shape != to.shape)
    throw Inexpressible("both sides are strided, in different shapes");
  return copyRequests(node.sources[0]->isDense() ? from.denseAs(to.shape) : from, to);
}

Requests repeat(Node node) { return copyRequests(input(node, 0), output(node)); }

Requests fillWith(float value, const Operand& to) {
  return copyRequests(Operand::ofConstants({value}).denseAs({1, 1, 1, 1}), to);
}
Requests fill(Node node) { return fillWith(node.number(0), output(node)); }

Requests arange(Node node) {
  std::vector<float> values(node.values());
  for (size_t i = 0; i < values.size(); ++i) values[i] = node.number(0) + node.number(2) * static_cast<float>(i);
  return copyRequests(Operand::ofConstants(values).denseAs(output(node).shape), output(node));
}

Requests concat(Node node) {
  if (node.parameters[0] < 0 || node.parameters[0] > 3) throw Inexpressible("it has no such axis");
  const size_t axis = 3 - node.parameters[0];
  Requests requests;
  for (int64_t first = 0; const Operand& part : {input(node, 0), input(node, 1)}) {
    if (part.shape[axis] > 0) append(requests, copyRequests(part, output(node).slice(axis, first, part.shape[axis])));
    first += part.shape[axis];
  }
  return requests;
}

// A negative padding cuts the source.
Requests pad(Node node) {
  Operand from = input(node, 0);
  Operand to = output(node);
  for (size_t axis = 0; axis < 4; ++axis) {
    const int64_t before = node.parameters[2 * (3 - axis)];
    const int64_t first = std::max<int64_t>(-before, 0);
    const int64_t extent = std::min(from.shape[axis], to.shape[axis] - before) - first;
    if (extent <= 0) return fillWith(0, output(node));
    from = from.slice(axis, first, extent);
    to = to.slice(axis, before + first, extent);
  }
  Requests requests = to.shape == output(node).shape ? Requests() : fillWith(0, output(node));
  append(requests, copyRequests(from, to));
  return requests;
}

Requests roll(Node node) {
  std::vector<std::pair<Operand, Operand>> parts{{input(node, 0), output(node)}};
  for (size_t axis = 0; axis < 4; ++axis) {
    const int64_t extent = node.extents[3 - axis];
    const int64_t shift = (node.parameters[3 - axis] % extent + extent) % extent;
    if (shift == 0) continue;
    for (const auto& [from, to] : std::exchange(parts, {})) {
      parts.emplace_back(from.slice(axis, 0, extent - shift), to.slice(axis, shift, extent - shift));
      parts.emplace_back(from.slice(axis, extent - shift, shift), to.slice(axis, 0, shift));
    }
  }
  Requests requests;
  for (const auto& [from, to] : parts) append(requests, copyRequests(from, to));
  return requests;
}

// The part of `whole` that SET and ACC write: it has the shape of their second source.
Operand window(const Tensor& node, const Tensor& whole, Role role) {
  const auto& given = node.parameters;
  Tensor part = *node.sources[1];
  part.strides = {whole.blockBytes, given[0], given[1], given[2]};
  if (!whole.isDense() || part.type != whole.type || *std::ranges::min_element(std::span(given).first(4)) < 0 ||
      given[3] + part.spanBytes() > whole.denseBytes()) {
    throw Inexpressible(part.describe() + " is no part of a contiguous " + whole.describe());
  }
  Operand result(part, role);
  result.tensor = &whole;
  result.offset = whole.offset + given[3];
  return result;
}

// Unless the node works in place, it starts as a copy of its first source.
Requests update(Node node) {
  Requests requests = node.base == nullptr ? copy(node) : Requests();
  if (node.sources[1]->values() == 0) return requests;
  const Operand part = window(node, node, Role::Output);
  append(requests, node.op == "SET" ? copyRequests(input(node, 1), part)
                                    : combine({}, window(node, *node.sources[0], Role::Input), input(node, 1), part));
  return requests;
}

Request getRows(Node node) { return {"get_rows", {input(node, 0), input(node, 1).withoutAxis(0), output(node)}}; }

Request setRows(Node node) {
  const Operand ids = input(node, 1).withoutAxis(0).repeatedAs(input(node, 0), 2);
  return {"set_rows", {input(node, 0), ids.withAxis(3, 1, 1), {node, Role::Updated}}};
}

}  // namespace

Requests copyRequests(const Operand& from, const Operand& to) {
  const bool isRaw = from.format == to.format && from.format != "f32" && from.format != "f16";
  if (!isRaw && from.blockValues > 1) return {decode(from, to)};
  Requests requests;
  for (Views& views : inPatches(isRaw ? Views{asUnits(from), asUnits(to)} : Views{from, to}))
    requests.push_back({"copy", std::move(views)});
  return requests;
}

// The last source of CPY and of SET_ROWS is their target. PAD's parameter 8 would make it circular.
Lowerings moveLowerings() {
  return {{"ACC", {{{0, 1}, {0, 1, 2, 3, 4}}, update}},
          {"ARANGE", {{{}, {0, 1, 2}}, arange}},
          {"CONCAT", {{{0, 1}, {0}}, concat}},
          {"CONT", {{{0}}, copy}},
          {"CPY", {{{0, 1}}, copy}},
          {"DUP", {{{0}}, copy}},
          {"FILL", {{{0}, {0}}, fill}},
          {"GET_ROWS", {{{0, 1}}, getRows}},
          {"PAD", {{{0}, {0, 1, 2, 3, 4, 5, 6, 7}}, pad}},
          {"REPEAT", {{{0}}, repeat}},
          {"ROLL", {{{0}, {0, 1, 2, 3}}, roll}},
          {"SET", {{{0, 1}, {0, 1, 2, 3, 4}}, update}},
          {"SET_ROWS", {{{0, 1, 2}}, setRows}}};
}

}  // namespace tenon::ggml
