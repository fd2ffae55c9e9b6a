// Does what the bytecode asks of its host, and shares out the rounds of independent loops.
#include "tools/reference/machine.h"

#include <chrono>
#include <cstring>
#include <iostream>

#include <llvm/Support/Parallel.h>

#include "simulator/arithmetic.h"
#include "simulator/interpreter.h"

namespace tenon::reference {
namespace {

using namespace simulator;
using Kind = HostCall::Kind;
using Fault = std::optional<Diagnostic>;

constexpr int64_t kMostCells = int64_t{1} << 30;
// Less work than this is not worth other threads.
constexpr std::chrono::microseconds kWorthSharing{300};
constexpr int64_t kSharesPerThread = 4;

template <class... Parts>
[[noreturn]] void stop(const HostCall& call, Rule rule, const Parts&... parts) {
  Diagnostic fault = call.site;
  fault.rule = rule;
  fault.message = concat(parts...);
  throw Error(fault);
}

class Worker {
 public:
  Worker(const Routine& routine, const Inputs& inputs, std::vector<int64_t> registers, bool mayShare)
      : routine_(routine), inputs_(inputs), thread_{std::move(registers)}, mayShare_(mayShare) {}

  // Up to the next `End`. Throws at a fault.
  void run(int32_t start) {
    const std::vector<Instruction>& code = routine_.program.code;
    for (thread_.next = start;;) {
      if (code[thread_.next].opcode != Opcode::Host) {
        if (Fault fault = interpreter_.advance(code, thread_)) {
          fault->message.resize(fault->message.rfind(", in thread "));
          throw Error(*fault);
        }
        if (code[thread_.next].opcode == Opcode::End) return;
      }
      perform(routine_.calls[code[thread_.next++].detail]);
    }
  }

 private:
  int64_t word(const HostCall& call, int operand) const { return thread_.registers[call.operands[operand]]; }
  Array& arrayOf(const HostCall& call, int operand = 0) const { return *reinterpret_cast<Array*>(word(call, operand)); }
  int64_t positionOf(const HostCall& call, int operand = 0) const {
    return thread_.registers[call.operands[operand] + 1];
  }

  void give(const HostCall& call, const Array& array, int64_t position) {
    thread_.registers[call.result] = reinterpret_cast<int64_t>(&array);
    thread_.registers[call.result + 1] = position;
  }

  Shape extentsOf(const HostCall& call) const {
    Shape extents;
    for (const Register extent : call.operands) extents.push_back(thread_.registers[extent]);
    return extents;
  }

  // The position of the view that the call's index selects, or of its first element.
  int64_t locate(const HostCall& call) const {
    const Array& array = arrayOf(call);
    const size_t axis = array.shape.size() - call.rank;
    const int64_t index = word(call, 1);
    if (index < 0 || index > array.shape[axis] - call.count)
      stop(call, Rule::OutOfBounds, "index ", index, " is outside axis ", axis, " of '", array.name,
           "', whose extent is ", array.shape[axis]);
    return (positionOf(call) * array.shape[axis]) + index;
  }

  static void expectReadable(const HostCall& call, const Array& array) {
    if (array.format == nullptr || (array.bytes != nullptr && array.format->decoder != nullptr)) return;
    if (array.decoded)
      stop(call, Rule::Usage, "the planes of '", array.name, "' are not at hand; index it for its values");
    stop(call, Rule::Usage, "cannot read the values of '", array.name, "': ", array.format->name,
         " has no decoder on the host");
  }

  double valueAt(const HostCall& call, const Array& array, int64_t position) {
    expectReadable(call, array);
    const Format& format = *array.format;
    if (!format.element) return rows_.rowOf(array, position / array.shape.back())[position % array.shape.back()];
    double value = 0;
    format.decoder(array.bytes + (position * format.blockBytes), {&value, 1});
    return value;
  }

  void load(const HostCall& call) {
    const Array& array = arrayOf(call);
    const int64_t first = locate(call);
    for (int i = 0; i < call.count; ++i) {
      if (!array.limits.empty() && array.limits[first + i] == kUnwritten)
        stop(call, Rule::Uninitialized, "the reference reads an element of '", array.name, "' before it writes it");
      int64_t& result = thread_.registers[call.result + i];
      if (call.isFloat) {
        result =
            encodeFloat(call.type, array.format != nullptr ? valueAt(call, array, first + i) : array.cells[first + i]);
      } else {
        expectReadable(call, array);
        result = signExtend(
            array.format != nullptr ? integerAt(array, first + i) : std::bit_cast<int64_t>(array.cells[first + i]),
            call.type);
      }
    }
  }

  void store(const HostCall& call) {
    Array& array = arrayOf(call);
    const int64_t first = locate(call);
    for (int i = 0; i < call.count; ++i) {
      const int64_t bits = thread_.registers[call.operands[2] + i];
      array.cells[first + i] = call.isFloat ? decodeFloat(call.type, bits) : std::bit_cast<double>(bits);
      if (!array.limits.empty()) array.limits[first + i] = kNoLimit;
    }
  }

  static Array& output(const HostCall& call, Array& array) {
    if (!array.actual) stop(call, Rule::Type, "'", array.name, "' is no output");
    return array;
  }

  void allocate(const HostCall& call) {
    std::unique_ptr<Array>& array = own_[&call];
    if (!array) array = std::make_unique<Array>(Array{.name = call.name, .shape = {}});
    array->shape = extentsOf(call);
    double count = 1;
    for (const int64_t extent : array->shape) count *= static_cast<double>(extent);
    if (count > kMostCells)
      stop(call, Rule::Usage, "'", call.name, "' would have more than the limit of ", kMostCells, " elements");
    array->cells.assign(static_cast<size_t>(count), 0);
    give(call, *array, 0);
  }

  void multiply(const HostCall& call) {
    const auto rowOf = [&](int view) {
      expectReadable(call, arrayOf(call, view));
      return rows_.rowOf(arrayOf(call, view), positionOf(call, view)) + word(call, view + 1);
    };
    std::pair<double, double> sums;
    if (const int64_t length = word(call, 4); length > 0) {
      const double* first = rowOf(0);
      sums = dot(first, rowOf(2), length);
    }
    thread_.registers[call.result] = std::bit_cast<int64_t>(sums.first);
    thread_.registers[call.result + 1] = std::bit_cast<int64_t>(sums.second);
  }

  void perform(const HostCall& call) {
    switch (call.kind) {
      case Kind::Operand:
        return give(call, inputs_.operand(call, extentsOf(call)), 0);
      case Kind::Allocate:
        return allocate(call);
      case Kind::Subview:
        return give(call, arrayOf(call), locate(call));
      case Kind::Load:
        return load(call);
      case Kind::Store:
        return store(call);
      case Kind::Decoded:
        return give(call, arrayOf(call).decoded ? *arrayOf(call).decoded : arrayOf(call), positionOf(call));
      case Kind::Actual:
        return give(call, *output(call, arrayOf(call)).actual, positionOf(call));
      case Kind::Dot:
        return multiply(call);
      case Kind::Limit:
        // A limit that is no number allows nothing.
        output(call, arrayOf(call)).limits[locate(call)] = std::fmax(std::bit_cast<double>(word(call, 2)), 0);
        return;
      case Kind::LimitNorm:
        if (call.rank != std::ssize(arrayOf(call).shape))
          stop(call, Rule::Type, "limit_norm takes a whole output, not a part of '", arrayOf(call).name, "'");
        output(call, arrayOf(call)).accuracy = std::fmax(std::bit_cast<double>(word(call, 1)), 0);
        arrayOf(call).least = word(call, 2);
        return;
      case Kind::ForAll:
        return forAll(call);
    }
  }

  void runRounds(const HostCall& loop, int32_t body, int64_t first, int64_t end) {
    for (int64_t round = first; round < end; ++round) {
      thread_.registers[loop.result] = word(loop, 0) + (round * word(loop, 2));
      run(body);
    }
  }

  // It runs twice as many rounds each time, until the rest is known to be worth sharing. With few rounds, a loop inside
  // makes better use of the cores.
  void forAll(const HostCall& loop) {
    static const int64_t kThreads = llvm::parallel::strategy.compute_thread_count();
    const int32_t body = thread_.next;
    const auto span = static_cast<uint64_t>(word(loop, 1)) - static_cast<uint64_t>(word(loop, 0));
    const auto rounds = word(loop, 1) > word(loop, 0)
                            ? static_cast<int64_t>(std::min<uint64_t>((span - 1) / word(loop, 2) + 1, INT64_MAX / 2))
                            : 0;
    const int64_t fewest = loop.hasInnerLoop ? 2 * kThreads : 2;
    int64_t done = 0;
    const auto start =
        mayShare_ && rounds > fewest ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
    while (mayShare_ && rounds - done > fewest) {
      runRounds(loop, body, done, (2 * done) + 1 < rounds ? (2 * done) + 1 : rounds);
      done = std::min((2 * done) + 1, rounds);
      const std::chrono::duration<double> each = (std::chrono::steady_clock::now() - start) / static_cast<double>(done);
      if (each * static_cast<double>(rounds - done) < kWorthSharing) continue;
      share(loop, body, done, rounds, std::min(rounds - done, kSharesPerThread * kThreads));
      done = rounds;
    }
    runRounds(loop, body, done, rounds);
    thread_.next = loop.exit;
  }

  void share(const HostCall& loop, int32_t body, int64_t first, int64_t end, int64_t shares) {
    std::vector<std::exception_ptr> errors(shares);
    const int64_t length = (end - first + shares - 1) / shares;
    llvm::parallelFor(0, shares, [&](size_t index) {
      const int64_t own = first + (static_cast<int64_t>(index) * length);
      try {
        Worker(routine_, inputs_, thread_.registers, /*mayShare=*/false)
            .runRounds(loop, body, own, std::min(own + length, end));
      } catch (...) {
        errors[index] = std::current_exception();
      }
    });
    for (const std::exception_ptr& error : errors) {
      if (error) std::rethrow_exception(error);
    }
  }

  const Routine& routine_;
  const Inputs& inputs_;
  Thread thread_;
  bool mayShare_;
  Clock clock_;
  Phases phases_{routine_.program, clock_};
  Memory memory_{routine_.program, clock_, phases_, {}};  // the routine has no use for it
  Simulation::Printer print_ = [](const std::string& line) {
    std::cerr << "reference" + line.substr(line.find(':')) + "\n";
  };
  Interpreter interpreter_{routine_.program, memory_, print_};
  RowCache rows_;
  std::map<const HostCall*, std::unique_ptr<Array>> own_;
};

}  // namespace

std::optional<Diagnostic> run(const Routine& routine, const Inputs& inputs) {
  std::vector<int64_t> registers(routine.program.registers);
  for (const auto& [target, value] : routine.program.constants) registers[target] = value;
  for (const Routine::Argument& argument : routine.arguments) registers[argument.target] = inputs.argument(argument);
  try {
    Worker(routine, inputs, std::move(registers), /*mayShare=*/true).run(0);
  } catch (const Error& error) {
    return error.diagnostic();
  }
  return std::nullopt;
}

}  // namespace tenon::reference
