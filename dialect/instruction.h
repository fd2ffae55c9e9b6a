// The words in which an instruction says what it does. `Instruction` in instruction.td has the questions.
#pragma once

#include <cstdint>

#include <mlir/IR/OpDefinition.h>

namespace tenon::ir {

// The threads that must run an instruction together: aligned runs of this many, or the whole block.
enum class Scope : uint8_t { Block = 0, Thread = 1, Warp = 32, WarpGroup = 128 };

// What is known of a collective's result.
enum class Sharing : uint8_t {
  None,
  Uniform,    // all threads of the scope get the same
  Exchanged,  // it is the first operand of one of them
};

// `count` neighbouring elements of a row, or of each row of a tile.
struct ViewAccess {
  enum class Kind : uint8_t {
    Read,
    Write,
    Scatter,  // a write that does not race with another of its kind
    Atomic,   // likewise, and it reads too
    Copy,     // a write that lasts until a wait covers it
    Hint,     // it must be inside the row, but nothing can tell when it happens
  };

  Kind kind = Kind::Read;
  mlir::Value view;
  mlir::OpOperand* index = nullptr;  // null for the whole row, whose length and alignment the compiler ensures
  int64_t count = 1;
  // A tile has these in place of `index`, and its view has two axes. The front end has checked that it lies inside. All
  // threads of the scope must name the same one.
  mlir::Value firstRow = {};
  mlir::Value firstColumn = {};
  int64_t rows = 1;

  static ViewAccess tile(Kind kind, mlir::Value view, mlir::Value row, mlir::Value column, int64_t rows,
                         int64_t columns) {
    return {kind, view, nullptr, columns, row, column, rows};
  }
  bool isTile() const { return firstRow != nullptr; }
  bool writes() const { return kind != Kind::Read && kind != Kind::Hint; }
};
using ViewAccesses = llvm::SmallVector<ViewAccess, 2>;

class AwaitProductOp;
class TileProductOp;
ViewAccesses tilesOf(TileProductOp product);
ViewAccesses tilesOf(AwaitProductOp wait);

// The elements of a vector; 1 for a scalar.
int64_t lengthOf(mlir::Type type);

}  // namespace tenon::ir

#include "dialect/instruction.h.inc"
