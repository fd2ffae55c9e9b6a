// The loop that runs a thread's bytecode.
#include "simulator/interpreter.h"

#include <algorithm>

#include "simulator/arithmetic.h"
#include "simulator/interruption.h"
#include "simulator/messages.h"

namespace tenon::simulator {
namespace {

std::vector<int64_t> valuesOf(const Requirement& requirement, const int64_t* registers) {
  std::vector<int64_t> values;
  values.reserve(requirement.values.size());
  for (const Register value : requirement.values) values.push_back(registers[value]);
  return values;
}

}  // namespace

Interpreter::Interpreter(const Program& program, Memory& memory, const Simulation::Printer& print)
    : program_(program), memory_(memory), print_(print) {
  for (const Requirement& requirement : program.requirements) {
    nodes_.resize(std::max(nodes_.size(), requirement.formula.size()));
  }
}

bool Interpreter::meets(const Requirement& requirement, const int64_t* registers) {
  int64_t* const values = nodes_.data();
  int64_t* value = values;
  for (const TermNode& node : requirement.formula) {
    if (node.op == TermOp::Constant) {
      *value = node.value;
    } else if (node.op == TermOp::Symbol) {
      *value = registers[requirement.values[node.value]];
    } else if (!apply(node.op, values[node.a], values[node.b], values[node.c], *value)) {
      // The formula may not need the node that has no value.
      return holds(requirement.formula, valuesOf(requirement, registers));
    }
    ++value;
  }
  return value[-1] == 1;
}

std::optional<Diagnostic> Interpreter::advance(std::span<const Instruction> code, Thread& thread) {
  int64_t* const registers = thread.registers.data();
  for (const Instruction* next = &code[thread.next];;) {
    const Instruction& instruction = *next++;
    if (instruction.opcode < Opcode::Jump) {
      registers[instruction.result] = signExtend(compute(instruction, registers), instruction.to);
      continue;
    }
    switch (instruction.opcode) {
      case Opcode::Jump:
        next = &code[instruction.detail];
        break;
      case Opcode::JumpIf:
        if (registers[instruction.a] != 0) next = &code[instruction.detail];
        break;
      case Opcode::JumpUnless:
        if (registers[instruction.a] == 0) next = &code[instruction.detail];
        break;
      case Opcode::EnterLoop: {
        const Loop& loop = program_.loops[instruction.detail];
        if (registers[loop.step] <= 0) return badStep(loop, thread);
        registers[loop.induction] = registers[loop.lower];
        registers[loop.round] = 0;
        if (registers[loop.lower] >= registers[loop.upper]) next = &code[loop.exit];
        break;
      }
      case Opcode::RepeatLoop: {
        const Loop& loop = program_.loops[instruction.detail];
        int64_t value = 0;
        if (__builtin_add_overflow(registers[loop.induction], registers[loop.step], &value)) {
          return overflowingLoop(loop, thread);
        }
        registers[loop.induction] = value;
        if (++registers[loop.round] > loop.mostRounds) return endlessLoop(loop, thread);
        if (++rounds_ == 0) Interruption::poll();
        if (value < registers[loop.upper]) next = &code[loop.body];
        break;
      }
      case Opcode::Require: {
        const Requirement& requirement = program_.requirements[instruction.detail];
        if (meets(requirement, registers)) break;
        return brokenRequirement(requirement, thread, valuesOf(requirement, registers), explanation_);
      }
      case Opcode::Print: {
        const Printout& printout = program_.printouts[instruction.detail];
        if (printout.explains) {
          explanation_ = spell(printout, thread);
        } else if (print_) {
          print_(concat(describe(thread), ": ", spell(printout, thread)));
        }
        break;
      }
      case Opcode::Subview:
        if (!memory_.subview(instruction, thread)) return memory_.fault();
        break;
      case Opcode::Alignment:
        registers[instruction.result] = signExtend(memory_.alignment(instruction, thread), instruction.to);
        break;
      case Opcode::Load:
        if (!memory_.load(instruction, thread)) return memory_.fault();
        break;
      case Opcode::Store:
        if (!memory_.store(instruction, thread)) return memory_.fault();
        break;
      case Opcode::Atomic:
        if (!memory_.atomic(instruction, thread)) return memory_.fault();
        break;
      case Opcode::CopyAsync:
      case Opcode::CopyAsyncIf:
        if (!memory_.copyAsync(instruction, thread)) return memory_.fault();
        break;
      case Opcode::CopyTile:
        if (!memory_.copyTile(instruction, thread)) return memory_.fault();
        break;
      case Opcode::Prefetch:
        if (!memory_.prefetch(instruction, thread)) return memory_.fault();
        break;
      case Opcode::CommitCopies:
        ++thread.closedGroups;
        break;
      case Opcode::WaitCopies:
        memory_.finishCopies(thread, thread.closedGroups - instruction.detail);
        break;
      default:
        thread.next = static_cast<int32_t>(&instruction - code.data());
        return std::nullopt;
    }
  }
}

}  // namespace tenon::simulator
