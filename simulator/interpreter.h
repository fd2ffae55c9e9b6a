// Runs one thread's instructions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "simulator/memory.h"
#include "simulator/program.h"
#include "simulator/simulator.h"
#include "simulator/thread.h"

namespace tenon::simulator {

class Interpreter {
 public:
  Interpreter(const Program& program, Memory& memory, const Simulation::Printer& print);

  // Runs the thread up to its next collective or its end, unless it faults.
  std::optional<Diagnostic> advance(std::span<const Instruction> code, Thread& thread);

 private:
  bool meets(const Requirement& requirement, const int64_t* registers);

  const Program& program_;
  Memory& memory_;
  const Simulation::Printer& print_;
  uint16_t rounds_ = 0;         // of all loops; it wraps
  std::string explanation_;     // of the requirement that is about to fail
  std::vector<int64_t> nodes_;  // room for the values of the longest formula
};

}  // namespace tenon::simulator
