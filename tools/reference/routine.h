// A reference as the simulator's bytecode, which stops at each use of memory for the machine to do it.
#pragma once

#include "contracts/signature.h"
#include "simulator/program.h"

namespace mlir {
class ModuleOp;
}

namespace tenon::reference {

// What an `Opcode::Host` asks for. Its operands are those of the op, and a view is two registers.
struct HostCall {
  enum class Kind : uint8_t { Operand, Allocate, Subview, Load, Store, Decoded, Actual, Dot, Limit, LimitNorm, ForAll };

  Kind kind;
  std::vector<simulator::Register> operands;
  simulator::Site site;
  simulator::Register result = 0;  // of a loop, its variable
  int rank = 0;                    // of the first view
  int count = 1;                   // of the elements that it moves
  simulator::Scalar type = {};     // of those
  bool isFloat = false;
  std::string name = {};  // of an operand or an array
  bool isUsed = true;     // an operand
  bool isJudged = false;  // likewise
  int32_t exit = 0;       // where the code goes on after a loop, whose body follows this instruction and ends in `End`
  bool hasInnerLoop = false;  // of that kind
};

struct Routine {
  simulator::Program program;
  std::vector<HostCall> calls;
  struct Argument {
    std::string name;
    simulator::Register target;
    simulator::Scalar type;
    bool isFloat;
  };
  std::vector<Argument> arguments;
};

// Takes what `Compiler::reference` gives, and changes it.
Routine translate(const mlir::ModuleOp& module);

}  // namespace tenon::reference
