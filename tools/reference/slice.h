// One slice of a request's tensors, as a reference's arguments and arrays.
#pragma once

#include "tools/reference/machine.h"
#include "tools/reference/reference.h"

namespace tenon::reference {

// Fails if there is none of that name.
const HostTensor& operandNamed(const NamedTensors& operands, const std::string& name);

class Slice {
 public:
  // How many slices the batch has.
  static int64_t countIn(const Signature& signature, const NamedTensors& operands);

  // All must outlive it.
  Slice(const Program& program, const Signature& signature, const NamedTensors& operands, int64_t index);

  Inputs inputs();
  // Those that the run has used.
  std::vector<const Array*> outputs() const;

 private:
  int64_t argument(const Routine::Argument& argument) const;
  Array& operand(const HostCall& call, const Shape& extents);
  Array valuesOf(const Parameter& parameter, const HostTensor& whole) const;
  void makeOutput(const Parameter& parameter, const HostCall& call, Array& array) const;

  const Program& program_;
  const Signature& signature_;
  const NamedTensors& operands_;
  int64_t index_;
  Values numbers_;
  std::map<std::string, Array> arrays_;
};

}  // namespace tenon::reference
