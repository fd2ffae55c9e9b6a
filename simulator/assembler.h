// Gives values their registers and appends instructions: what the two halves of the translation share.
#pragma once

#include <map>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "dialect/queries.h"
#include "simulator/program.h"

namespace tenon::simulator {

template <class... Parts>
[[noreturn]] void reject(mlir::Location location, const Parts&... parts) {
  throw Error(ir::diagnose(Rule::Usage, location, concat("the simulator cannot run ", parts...)));
}

// The type of a scalar or of a vector's elements.
Scalar scalarOf(mlir::Value value);
Scalar scalarOf(mlir::Type type, mlir::Location location);
// The number of registers that a value takes.
int32_t lengthOf(mlir::Value value);

class Assembler {
 public:
  explicit Assembler(Program& program) : program_(program) {}

  Register allocate(int32_t count) { return std::exchange(program_.registers, program_.registers + count); }
  Register define(mlir::Value value) { return alias(value, allocate(lengthOf(value))); }
  Register alias(mlir::Value value, Register existing) { return registers_[value] = existing; }
  Register operator[](mlir::Value value) const { return registers_.at(value); }
  std::vector<Register> registersOf(mlir::ValueRange values) const;

  // Constants are set before a launch, and cost no instruction.
  Register constant(int64_t value);
  Register constants(llvm::ArrayRef<int64_t> values);
  // Holds the address of a copy.
  Register table(llvm::ArrayRef<int32_t> words);

  int32_t here() const { return static_cast<int32_t>(program_.code.size()); }
  void emit(const Instruction& instruction) { program_.code.push_back(instruction); }
  void move(Register target, Register source, int32_t count);

 private:
  Program& program_;
  llvm::DenseMap<mlir::Value, Register> registers_;
  std::map<int64_t, Register> constants_;
};

// Translates an op that only computes its result from its operands; false for any other.
bool translatePure(mlir::Operation* op, Assembler& assembler);

}  // namespace tenon::simulator
