// How a value lies in registers. A scalar has one. A vector has one for each element, except that 8- and 16-bit
// elements share `unsigned` words, the first in the low bits; the rest of a last, partial word holds anything.
#pragma once

#include <vector>

#include <mlir/IR/Types.h>

#include "compiler/cuda/code.h"

namespace tenon::cuda {

// A register of a 32- or 64-bit integer may have the signed or the unsigned type.
using Registers = std::vector<Code>;

// The type of a scalar, or of one element of a vector. Throws `Error` if there is none.
CType elementTypeOf(mlir::Type type);
// The type of a variable that holds one of the registers.
CType registerTypeOf(mlir::Type type);
int registerCountOf(mlir::Type type);
int elementCountOf(mlir::Type type);
bool isPacked(mlir::Type type);

Code elementOf(const Registers& registers, mlir::Type type, int index);
Registers fromElements(const std::vector<Code>& elements, mlir::Type type);
// The same bits as a value of `type`.
Registers bitcast(const Registers& registers, mlir::Type type);

}  // namespace tenon::cuda
