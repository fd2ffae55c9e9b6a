// Schedules a launch: its clusters in turn, and within each its blocks, their warps and their lanes in turn, each for
// as long as it need not wait for the others.
#include "simulator/simulator.h"

#include <algorithm>

#include <mlir/IR/BuiltinOps.h>

#include "simulator/arithmetic.h"
#include "simulator/collectives.h"
#include "simulator/interpreter.h"
#include "simulator/interruption.h"
#include "simulator/memory.h"
#include "simulator/messages.h"
#include "simulator/overlap.h"
#include "simulator/promises.h"
#include "simulator/translate.h"

namespace tenon {
namespace simulator {
namespace {

std::span<Thread> partOf(std::span<Thread> threads, size_t first, size_t most) {
  return threads.subspan(first, std::min(most, threads.size() - first));
}

class Launch {
 public:
  Launch(const Program& program, const BlockIndex& grid, std::span<const uint64_t> arguments,
         const Simulation::Printer& print)
      : program_(program),
        grid_(grid),
        clock_(program.clusterSize),
        phases_(program, clock_),
        memory_(program, clock_, phases_, grid),
        interpreter_(program, memory_, print) {
    Thread model{.registers = std::vector<int64_t>(program.registers)};
    for (const auto& [target, value] : program.constants) model.registers[target] = value;
    for (size_t i = 0; i < arguments.size(); ++i) {
      model.registers[program.parameters[i].target] = signExtend(arguments[i], program.parameters[i].type);
    }
    for (; model.rank < program.clusterSize; ++model.rank) {
      for (int i = 0; i < program.threads; ++i) threads_.emplace_back(model).registers[kThreadRegister] = i;
    }
  }

  std::optional<Diagnostic> run(std::vector<OperandSpan>* running) {
    // An empty grid leaves no other thread to ask for the outputs' shapes.
    Thread witness = threads_.front();
    std::optional<Diagnostic> fault = interpreter_.advance(program_.prologue, witness);
    const bool hasBlocks = std::ranges::min(grid_) > 0;
    if (!fault) fault = findBrokenPromise(program_, witness);
    if (!fault && hasBlocks && running != nullptr) fault = startBeside(*running, program_, witness);
    if (!fault && hasBlocks) fault = runGrid();
    if (memory_.fault()) return memory_.fault();
    return fault ? fault : memory_.findUnwrittenOutput(witness);
  }

 private:
  std::optional<Diagnostic> runGrid() {
    for (int64_t z = 0; z < grid_[2]; ++z) {
      for (int64_t y = 0; y < grid_[1]; ++y) {
        for (int64_t x = 0; x < grid_[0]; x += program_.clusterSize) {
          Interruption::poll();
          if (auto fault = runCluster({x, y, z})) return fault;
          if (memory_.fault() && !memory_.awaitsLaterBlocks()) return memory_.fault();
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Diagnostic> runCluster(const BlockIndex& first) {
    clock_.startCluster();
    phases_.startCluster();
    for (Thread& thread : threads_) {
      std::ranges::copy(BlockIndex{first[0] + thread.rank, first[1], first[2]}, &thread.registers[kBlockRegisters]);
      thread.next = 0;
      thread.copies.clear();
    }
    while (true) {
      const int64_t before = arrivals_;
      for (int rank = 0; rank < program_.clusterSize; ++rank) {
        if (auto fault = runBlock(blockOf(rank))) return fault;
      }
      if (arrivals_ != before && program_.clusterSize > 1) continue;
      if (auto fault = findStuck()) return fault;
      if (program_.code[threads_.front().next].opcode == Opcode::End) return std::nullopt;
      clock_.passClusterBarrier();
      for (Thread& thread : threads_) ++thread.next;
    }
  }

  std::span<Thread> blockOf(int rank) {
    return partOf(threads_, static_cast<size_t>(rank) * program_.threads, program_.threads);
  }
  std::span<Thread> consumersOf(std::span<Thread> block) const {
    return block.first(block.size() - program_.producers);
  }

  // No block can go on by itself. That is right only if all are at one barrier of the cluster, or at their end.
  std::optional<Diagnostic> findStuck() {
    for (int rank = 0; rank < program_.clusterSize; ++rank) {
      if (const Thread* waiting = findWaiting(blockOf(rank))) return deadlock(program_, *waiting, threads_);
    }
    for (int rank = 1; rank < program_.clusterSize; ++rank) {
      if (auto fault = findDivergence(program_, std::array{threads_.front(), blockOf(rank).front()})) return fault;
    }
    return std::nullopt;
  }

  // Runs until it waits for a slot or for other blocks, or has finished.
  std::optional<Diagnostic> runBlock(std::span<Thread> all) {
    const std::span<Thread> consumers = consumersOf(all);
    const std::span<Thread> producers = all.last(program_.producers);
    while (true) {
      const int64_t before = arrivals_;
      for (const std::span<Thread> role : {consumers, producers}) {
        for (size_t first = 0; first < role.size(); first += kWarpGroupSize) {
          if (auto fault = runWarpGroup(partOf(role, first, kWarpGroupSize))) return fault;
        }
      }
      if (arrivals_ != before) continue;
      if (findWaiting(consumers) != nullptr) return std::nullopt;
      if (auto fault = findDivergence(program_, consumers)) return fault;
      const Meeting& meeting = meetingOf(consumers.front());
      const bool isOfCluster =
          program_.code[consumers.front().next].opcode == Opcode::End || meeting.flags.contains("cluster");
      const bool isOfAll = isOfCluster || meeting.flags.contains("withProducers");
      if (isOfAll && findWaiting(producers) != nullptr) return std::nullopt;
      if (auto fault = isOfAll ? findAbsent(producers, consumers.front()) : std::nullopt) return fault;
      if (isOfCluster) return std::nullopt;
      const std::span<Thread> present = isOfAll ? all : consumers;
      if (meeting.count > 0) voteInBlock(program_, present);
      clock_.passBarrier(all.front().id());
      for (Thread& thread : present) ++thread.next;
    }
  }

  const Meeting& meetingOf(const Thread& thread) const { return meetingAt(program_, thread); }

  // One that waits for a pipeline's barrier.
  const Thread* findWaiting(std::span<const Thread> threads) const {
    for (size_t first = 0; first < threads.size(); first += kWarpSize) {
      if (meetingOf(threads[first]).phase) return &threads[first];
    }
    return nullptr;
  }

  // The producers have their own copy of each meeting, at the same place in the source.
  std::optional<Diagnostic> findAbsent(std::span<const Thread> producers, const Thread& consumer) const {
    for (const Thread& producer : producers) {
      if (meetingOf(producer).site.location == meetingOf(consumer).site.location) continue;
      return program_.code[consumer.next].opcode == Opcode::End ? divergence(program_, producer, consumer)
                                                                : divergence(program_, consumer, producer);
    }
    return std::nullopt;
  }

  // The reads of the first thread and the last stand for all: a write that races with any races with one of these.
  std::optional<Diagnostic> readTogether(const Meeting& meeting, std::span<const Thread> threads) {
    read_.clear();
    for (const int32_t index : meeting.accesses) {
      const Access& access = program_.accesses[index];
      const auto differs = [&](const Thread& other) {
        return std::ranges::any_of(std::array{access.view, access.firstRow, access.index}, [&](Register each) {
          return other.registers[each] != threads.front().registers[each];
        });
      };
      if (const auto other = std::ranges::find_if(threads, differs); access.rows > 0 && other != threads.end())
        return differentTiles(program_, access, threads.front(), *other);
      const size_t start = read_.size();
      read_.resize(start + access.count * std::max(access.rows, 1));
      for (const Thread* reader : {&threads.front(), &threads.back()}) {
        if (!memory_.read(index, *reader, &read_[start])) return memory_.fault();
      }
    }
    return std::nullopt;
  }

  // The threads are together at a collective of a warp or of a warp group.
  std::optional<Diagnostic> meet(std::span<Thread> threads) {
    const Meeting& meeting = meetingOf(threads.front());
    if (std::ssize(threads) < meeting.width) return partialWarp(program_, threads.front());
    if (auto fault = readTogether(meeting, threads)) return fault;
    if (meeting.compute != nullptr) meeting.compute(meeting, threads, read_);
    if (meeting.ordersMemory) clock_.passWarpBarrier(threads.front().id());
    for (Thread& thread : threads) ++thread.next;
    return std::nullopt;
  }

  // A producer's copies end before the phase that it arrives for, and nothing can look at them earlier.
  bool pass(const PhaseStep& step, std::span<Thread> warp) {
    if (!step.parity) ++arrivals_;
    if (!step.parity && step.isFull) {
      for (Thread& thread : warp) memory_.finishCopies(thread);
    }
    return phases_.pass(step, warp.front());
  }

  // Runs until each of its warps has finished, or waits for threads outside it.
  std::optional<Diagnostic> runWarpGroup(std::span<Thread> group) {
    while (true) {
      bool meets = false;
      for (size_t first = 0; first < group.size(); first += kWarpSize) {
        if (auto fault = runWarp(partOf(group, first, kWarpSize))) return fault;
        meets = meets || meetingOf(group[first]).width == kWarpGroupSize;
      }
      if (!meets || findWaiting(group) != nullptr) return std::nullopt;
      if (auto fault = findDivergence(program_, group)) return fault;
      if (auto fault = meet(group)) return fault;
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
      const Meeting& meeting = meetingOf(warp.front());
      if (meeting.width != kWarpSize || (meeting.phase && !pass(*meeting.phase, warp))) return std::nullopt;
      if (auto fault = meet(warp)) return fault;
    }
  }

  const Program& program_;
  BlockIndex grid_;
  Clock clock_;
  Phases phases_;
  Memory memory_;
  Interpreter interpreter_;
  std::vector<Thread> threads_;
  std::vector<int64_t> read_;
  int64_t arrivals_ = 0;  // of warps at the barriers of pipelines
};

}  // namespace
}  // namespace simulator

Simulation::Simulation(const mlir::ModuleOp& module)
    : program_(std::make_unique<const simulator::Program>(simulator::translate(module))) {}

Simulation::~Simulation() = default;

std::optional<Diagnostic> Simulation::run(std::array<int64_t, 3> grid, std::span<const uint64_t> arguments,
                                          std::vector<OperandSpan>* running, const Printer& print) const {
  if (arguments.size() != program_->parameters.size()) {
    failUsage("the kernel takes ", program_->parameters.size(), " arguments, not ", arguments.size());
  }
  return simulator::Launch(*program_, grid, arguments, print).run(running);
}

}  // namespace tenon
