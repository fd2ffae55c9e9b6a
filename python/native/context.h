// A context of the API, with its answers as Python's own values.
#pragma once

#include <mutex>
#include <nanobind/nanobind.h>
#include <string>
#include <tenon/tenon.hpp>

namespace tenon::python {

namespace nb = nanobind;

class BoundContext {
 public:
  // A negative `gpu` is the simulator.
  BoundContext(int gpu, bool isBatchInvariant);

  const Context& get() const { return context_; }

  // Gives the warnings of the load.
  nb::list load(const std::string& path);
  void copyLoads(const BoundContext& source);
  nb::list ops() const;
  nb::dict describe(const std::string& op) const;
  // Each of the `operands` is a type, and then a shape or an int.
  nb::tuple inferShape(const std::string& op, const nb::list& operands, size_t index) const;
  uint64_t bytesOf(const std::string& type, const std::vector<int64_t>& shape) const;

 private:
  static void log(void* self, int32_t level, const char* message);
  tenon_context_options optionsFor(int gpu, bool isBatchInvariant);

  std::mutex mutex_;
  std::vector<std::string> warnings_;
  Context context_;
};

// Sets the Python error that stands for it.
void raise(const Exception& error);

}  // namespace tenon::python
