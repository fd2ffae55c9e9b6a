// The quick way through a call of an op. Python works out what a call of some types and shapes needs, and this
// remembers it.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "python/native/arrays.h"
#include "python/native/context.h"

namespace tenon::python {

class Caller {
 public:
  // Each of the `parameters` is a `tenon.calls.Slot`.
  Caller(std::string op, const nb::list& parameters);

  // Gives NotImplemented if an array must first go through Python. `prepare(args, kwargs)` gives a
  // `tenon.calls.Recipe`.
  nb::object call(nb::handle prepare, const nb::tuple& args, const nb::dict& kwargs);

 private:
  enum class Role : uint8_t { Input, Updated, Output, Scalar, ShapingScalar };
  struct Slot {
    Role role;
    nb::object fallback;  // null if it is required
  };
  struct Recipe;
  class Call;

  std::string op_;
  std::vector<Slot> slots_;
  std::vector<size_t> positions_;  // the slots that are not outputs
  std::vector<size_t> outputs_;
  nb::dict indices_;  // of the former, by keyword
  std::unordered_map<std::string, std::shared_ptr<Recipe>> recipes_;
};

}  // namespace tenon::python
