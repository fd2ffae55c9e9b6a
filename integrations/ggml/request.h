// A request of a Tenon op, whose operands are views of ggml's tensors.
#pragma once

#include <optional>
#include <stdexcept>
#include <tenon/tenon.hpp>

#include "integrations/ggml/graph.h"

namespace tenon::ggml {

// No request can say what the node does. Whether Tenon takes one that can is for its dispatcher alone.
struct Inexpressible : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Operand {
  enum class Role : uint8_t {
    Input,
    Stable,  // an input that a dependent launch reads early
    Output,
    Updated,  // written in part
    Scalar
  };

  // All four axes of the tensor.
  Operand(const Tensor& tensor, Role role = Role::Input);
  // With no tensor, and so either empty or of `constants`.
  Operand(std::string format, std::vector<int64_t> shape, Role role = Role::Input);
  static Operand ofConstants(const std::vector<float>& values);
  static Operand ofIntegers(const std::vector<int32_t>& values);
  static Operand ofFloat(float value);
  static Operand ofInt(int64_t value);

  // These count axes from the outermost.
  Operand withAxis(size_t axis, int64_t extent = 1, int64_t stride = 0) const;
  Operand withoutAxis(size_t axis) const;
  Operand swapped(size_t first, size_t second) const;
  Operand split(size_t axis, int64_t outerExtent) const;
  Operand slice(size_t axis, int64_t first, int64_t extent) const;
  // The same memory, taken to be dense in that shape.
  Operand denseAs(std::vector<int64_t> extents) const;
  // Each of the first `axes` axes that has an extent of 1 is repeated to that of the other.
  Operand repeatedAs(const Operand& other, size_t axes) const;
  // Without the outer axes, which must have an extent of 1.
  Operand inner(size_t rank) const;
  // As one matrix, if a single stride reaches all rows.
  std::optional<Operand> matrix() const;

  bool isWritten() const { return role == Role::Output || role == Role::Updated; }
  // From its first byte to past its last.
  int64_t spanBytes() const;

  Role role;
  const Tensor* tensor = nullptr;
  std::string format;
  int64_t blockValues = 1;
  int64_t blockBytes = 4;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;    // in values; none if it is dense
  int64_t offset = 0;              // in bytes, from the start of the tensor's root
  std::vector<int32_t> constants;  // their bits
  int64_t scalar = 0;              // its bits
};

struct Request {
  const char* op;
  std::vector<Operand> operands;

  // They point into the operands, and have no data yet: each stands for a view of a new allocation.
  std::vector<tenon_tensor> tensors() const;
  // Equal for two requests that differ only in where their tensors are.
  std::string fingerprint() const;
};
using Requests = std::vector<Request>;

}  // namespace tenon::ggml
