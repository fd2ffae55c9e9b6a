// One parameter of a request, as the command line describes it.
#pragma once

#include <optional>

#include "dispatcher/request.h"
#include "tools/data/draws.h"
#include "tools/data/placed.h"

namespace tenon {
class Packer;
}  // namespace tenon

namespace tenon::cli {

// A scalar has no format.
struct Operand {
  const Parameter* parameter = nullptr;
  const Format* format = nullptr;
  Storage storage = {};
  Shape shape = {};  // with its batch axes
  Placement placement = {};
  std::optional<HostTensor> file = {};
  std::optional<int64_t> fill = {};  // the bits of every element; for a format, those of an f32
  int64_t scalar = 0;
  std::optional<HostTensor> planes = {};  // a file with the bytes of a format, which says nothing of its shape
  Packer* packer = nullptr;  // if its values are packed after they are made, or are in a format that only kernels know
  Draw draw = {};
  std::string type = {};
  bool isDistinct = false;  // by the contract of some route
  bool isSorted = false;

  const std::string& name() const { return parameter->name; }
  bool isWritten() const { return parameter->access != Access::In; }
  bool isPacked() const { return packer != nullptr && format->base != nullptr; }
  // As it is before any packing.
  const Format& storedFormat() const { return isPacked() ? *format->base : *format; }
  Shape batchShape() const { return {shape.begin(), shape.end() - std::ssize(parameter->shape)}; }
  // `[N, K]`
  std::string writtenShape() const;
  // The bytes between the matrices of a batch or a stack in a tiled format.
  int64_t tiledPitch() const;
  // For a view that starts at `base`, a multiple of 256, before its offset.
  Argument argument(uint64_t base) const;
};

template <class Keep>
std::vector<std::string> namesOf(const Signature& signature, Keep keep) {
  std::vector<std::string> names;
  for (const Parameter& parameter : signature.parameters) {
    if (keep(parameter)) names.push_back(parameter.name);
  }
  return names;
}

inline bool isView(const Parameter& parameter) { return !parameter.shape.empty(); }

}  // namespace tenon::cli
