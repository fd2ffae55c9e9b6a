// Runs a specialized kernel on the CPU, and checks every access and every collective.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "contracts/diagnostic.h"

namespace mlir {
class ModuleOp;
}

namespace tenon {

namespace simulator {
struct Program;
}

// An operand of a launch, with the addresses from its first byte to just past its last.
struct OperandSpan {
  std::string name;
  Location location;
  uint64_t begin = 0;
  uint64_t end = 0;
};

class Simulation {
 public:
  // Takes each line of a `print`.
  using Printer = std::function<void(const std::string& line)>;

  // Translates the module's kernel, and keeps nothing of the IR or its context.
  explicit Simulation(const mlir::ModuleOp& module);
  ~Simulation();

  // Takes one word for each of `ir::parametersOf(kernel)`: an operand's host address, an integer, or a float's bits.
  // Gives the first fault. Several threads may call it at once.
  // `running` has what the launches before this one write, as far as they may still run beside it on a GPU, and is
  // brought up to date for the next.
  std::optional<Diagnostic> run(std::array<int64_t, 3> grid, std::span<const uint64_t> arguments,
                                std::vector<OperandSpan>* running = nullptr, const Printer& print = {}) const;

 private:
  std::unique_ptr<const simulator::Program> program_;
};

}  // namespace tenon
