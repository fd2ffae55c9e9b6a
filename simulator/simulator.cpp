// Schedules a launch: its blocks in turn, each block's warps in turn up to a barrier, and each warp's lanes in turn up
// to a collective.
#include "simulator/simulator.h"

#include <algorithm>

#include <mlir/IR/BuiltinOps.h>

#include "simulator/arithmetic.h"
#include "simulator/collectives.h"
#include "simulator/interpreter.h"
#include "simulator/memory.h"
#include "simulator/messages.h"
#include "simulator/overlap.h"
#include "simulator/translate.h"

namespace tenon {
namespace simulator {
namespace {

std::span<Thread> partOf(std::span<Thread> threads, size_t first, size_t most) {
  return threads.subspan(first, std::min(most, threads.size() - first));
}

class Launch {
 public:
  Launch(const Program& program, const BlockIndex& grid, std::span<const uint64_t> arguments)
      : program_(program), grid_(grid), memory_(program, clock_, grid), interpreter_(program, memory_) {
    Thread model{.registers = std::vector<int64_t>(program.registers)};
    for (const auto& [target, value] : program.constants) model.registers[target] = value;
    for (size_t i = 0; i < arguments.size(); ++i) {
      model.registers[program.parameters[i].target] = signExtend(arguments[i], program.parameters[i].type);
    }
    threads_.assign(program.threads, model);
    for (int i = 0; i < program.threads; ++i) threads_[i].registers[kThreadRegister] = i;
  }

  std::optional<Diagnostic> run(std::vector<OperandSpan>* running) {
    // An empty grid leaves no other thread to ask for the outputs' shapes.
    Thread witness = threads_.front();
    std::optional<Diagnostic> fault = interpreter_.advance(program_.prologue, witness);
    const bool hasBlocks = std::ranges::min(grid_) > 0;
    if (!fault && hasBlocks && running != nullptr) fault = startBeside(*running, program_, witness);
    if (!fault && hasBlocks) fault = runGrid();
    if (memory_.fault()) return memory_.fault();
    return fault ? fault : memory_.findUnwrittenOutput(witness);
  }

 private:
  std::optional<Diagnostic> runGrid() {
    for (int64_t z = 0; z < grid_[2]; ++z) {
      for (int64_t y = 0; y < grid_[1]; ++y) {
        for (int64_t x = 0; x < grid_[0]; ++x) {
          if (auto fault = runBlock({x, y, z})) return fault;
          if (memory_.fault() && !memory_.awaitsLaterBlocks()) return memory_.fault();
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Diagnostic> runBlock(const BlockIndex& block) {
    clock_.startBlock();
    for (Thread& thread : threads_) {
      std::ranges::copy(block, &thread.registers[kBlockRegisters]);
      thread.next = 0;
      thread.copies.clear();
    }
    while (true) {
      for (size_t first = 0; first < threads_.size(); first += kWarpGroupSize) {
        if (auto fault = runWarpGroup(partOf(threads_, first, kWarpGroupSize))) return fault;
      }
      if (auto fault = findDivergence(program_, threads_)) return fault;
      if (program_.code[threads_.front().next].opcode == Opcode::End) return std::nullopt;
      clock_.passBarrier();
      for (Thread& thread : threads_) ++thread.next;
    }
  }

  // Runs until each of its warps waits at a block's barrier or has finished.
  std::optional<Diagnostic> runWarpGroup(std::span<Thread> group) {
    while (true) {
      bool multiplies = false;
      for (size_t first = 0; first < group.size(); first += kWarpSize) {
        if (auto fault = runWarp(partOf(group, first, kWarpSize))) return fault;
        multiplies = multiplies || program_.code[group[first].next].opcode == Opcode::Wgmma;
      }
      if (!multiplies) return std::nullopt;
      if (auto fault = findDivergence(program_, group)) return fault;
      if (group.size() < kWarpGroupSize) return partialWarp(program_, group.front());
      const Instruction& instruction = program_.code[group.front().next];
      std::vector<int64_t> tile(program_.accesses[instruction.b].count);
      // Two warps' reads stand for all: a write that races with any thread's read races with one of these.
      for (const int reader : {0, kWarpSize}) {
        if (!memory_.read(instruction.b, group[reader], tile.data())) return memory_.fault();
      }
      multiplyByTile(instruction, tile, group);
      for (Thread& thread : group) ++thread.next;
    }
  }

  // Runs until the lanes all wait for other warps or have all finished. Every collective needs the whole warp, so lanes
  // that stop apart can never meet again.
  std::optional<Diagnostic> runWarp(std::span<Thread> warp) {
    while (true) {
      for (Thread& thread : warp) {
        if (auto fault = interpreter_.advance(program_.code, thread)) return fault;
      }
      if (auto fault = findDivergence(program_, warp)) return fault;
      const Instruction& instruction = program_.code[warp.front().next];
      if (llvm::is_contained({Opcode::Barrier, Opcode::Wgmma, Opcode::End}, instruction.opcode)) return std::nullopt;
      if (warp.size() < kWarpSize) return partialWarp(program_, warp.front());
      if (instruction.opcode == Opcode::Shuffle) {
        shuffle(program_, instruction, warp);
      } else if (instruction.opcode == Opcode::WarpMax) {
        takeMaximum(instruction, warp);
      } else if (instruction.opcode == Opcode::Mma) {
        multiplyMatrices(instruction, warp);
      } else {
        clock_.passWarpBarrier(warp.front().index() / kWarpSize);
      }
      for (Thread& thread : warp) ++thread.next;
    }
  }

  const Program& program_;
  BlockIndex grid_;
  Clock clock_;
  Memory memory_;
  Interpreter interpreter_;
  std::vector<Thread> threads_;
};

}  // namespace
}  // namespace simulator

Simulation::Simulation(const mlir::ModuleOp& module)
    : program_(std::make_unique<const simulator::Program>(simulator::translate(module))) {}

Simulation::~Simulation() = default;

std::optional<Diagnostic> Simulation::run(std::array<int64_t, 3> grid, std::span<const uint64_t> arguments,
                                          std::vector<OperandSpan>* running) const {
  if (arguments.size() != program_->parameters.size()) {
    failUsage("the kernel takes ", program_->parameters.size(), " arguments, not ", arguments.size());
  }
  return simulator::Launch(*program_, grid, arguments).run(running);
}

}  // namespace tenon
