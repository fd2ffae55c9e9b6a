// A kernel as register bytecode.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "contracts/contract.h"
#include "contracts/diagnostic.h"
#include "contracts/element.h"
#include "contracts/term.h"

namespace tenon::simulator {

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpGroupSize = 128;
inline constexpr int kMaxAccesses = 1 << 18;

// A register holds a scalar's bits, sign-extended to 64: a true i1 is -1. A vector takes consecutive registers. A view
// takes two: its offset from its buffer's base in elements, and its row-major position among the views of its rank.
// No two values share a register unless they are equal, so a value outlives its last use.
using Register = int32_t;

inline constexpr Register kThreadRegister = 0;
inline constexpr Register kBlockRegisters = 1;  // x, y and z
inline constexpr Register kFirstFreeRegister = 4;

enum class Opcode : uint8_t {
  // These compute one scalar from the registers a, b and c.
  Move,
  Select,
  Add,
  Sub,
  Mul,
  DivSigned,
  DivUnsigned,
  RemSigned,
  RemUnsigned,
  FloorDiv,
  CeilDiv,
  MinSigned,
  MinUnsigned,
  MaxSigned,
  MaxUnsigned,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRightSigned,
  ShiftRightUnsigned,
  ZeroExtend,
  Concatenate,  // the low c bits of a, and b above them
  CompareSigned,
  CompareUnsigned,
  CompareFloat,
  FloatAdd,
  FloatSub,
  FloatMul,
  FloatDiv,
  FloatMin,
  FloatMax,
  FloatNegate,
  FloatAbs,
  Fma,
  ConvertFloat,
  SignedToFloat,
  UnsignedToFloat,
  SaturateSigned,
  SaturateUnsigned,
  PermuteBytes,
  SelectBits,
  LookUp,  // b is the address of one of the tables, and `detail` its last index
  Call,    // `detail` is one of functions.h

  // These go to the instruction `detail`.
  Jump,
  JumpIf,      // a
  JumpUnless,  // a

  // `detail` is a loop.
  EnterLoop,
  RepeatLoop,

  Require,  // `detail` is a requirement
  Print,    // `detail` is a printout

  // `detail` is an access. A store's value is a, as is an atomic's, which expects b; a copy's source is the access
  // after
  // its target.
  Subview,
  Alignment,
  Load,
  Store,
  Atomic,
  CopyAsync,
  CopyAsyncIf,  // the same, but of zeros unless a
  CopyTile,     // a and b are how many of its rows and columns the source has
  Prefetch,

  CommitCopies,
  WaitCopies,  // for all but `detail` groups

  // A thread stops at these, and `detail` is a meeting.
  Collective,
  End,
  Host,  // in a reference; whoever runs it knows what `detail` is
};

// The outcomes of a comparison. Its `detail` is the set of those that make it true.
inline constexpr int kLess = 1;
inline constexpr int kEqual = 2;
inline constexpr int kGreater = 4;
inline constexpr int kUnordered = 8;

struct Scalar {
  uint8_t unusedBits = 0;         // of a register's 64
  Element format = Element::F32;  // of a float; one without unused bits is a reference's f64
};

struct Instruction {
  Opcode opcode = Opcode::End;
  Scalar from = {};  // the type of a
  Scalar to = {};    // the type of the result
  Register result = 0;
  Register a = 0;
  Register b = 0;
  Register c = 0;
  int32_t detail = 0;
};

// An op's place in the source, as a diagnostic that lacks only its rule and its message.
using Site = Diagnostic;

// An operand or a shared array.
struct Buffer {
  enum class Kind : uint8_t { In, Out, InOut, Shared };

  Kind kind;
  std::string name;
  int elementBytes;
  Register base;  // holds an operand's address, or a shared array's offset in the arena
  std::vector<Register> extents;
  std::vector<Register> strides;
  Site site;
  bool isStable = false;
  bool hasAtomics = false;
  // The caller's promises about its values.
  bool isDistinct = false;
  bool isSorted = false;
  bool isUnsigned = false;
  std::string overwriter = {};  // an output that may have this input's memory
  int32_t stages = 0;           // of a pipeline
  int64_t slotElements = 0;     // likewise
  bool spansCluster = false;    // a distributed array, or a multicast pipeline

  bool isOfBlock() const { return kind == Kind::Shared && (stages > 0 || !spansCluster); }
};

// The use of `count` indices of a view's first axis, which is the axis `axis` of its buffer.
struct Access {
  int32_t buffer;
  int32_t axis;
  Register view;
  Register index;
  int32_t count;
  Site site;
  bool isScatter = false;
  // Of a tile, whose view has two axes and whose `index` is its first column.
  Register firstRow = 0;
  int32_t rows = 0;
  // Of an atomic: the element's next value, from the one that it has, the operand, and the expected one.
  int32_t (*combine)(int32_t old, int32_t value, int32_t expected) = nullptr;
};

// What the address of an access of this many bytes must be a multiple of.
inline int alignmentFor(int bytes) { return std::min(bytes, 16); }

struct Loop {
  Register induction;
  Register round;
  Register lower;
  Register upper;
  Register step;
  int32_t body;
  int32_t exit;
  Site site;
  int64_t mostRounds = INT64_MAX;  // before the simulator takes a `while` to be endless
};

struct Requirement {
  Formula formula;
  std::vector<Register> values;
  std::function<Diagnostic(std::span<const int64_t>)> diagnose;
};

struct Printout {
  struct Item {
    Register first;
    int32_t count;
    Scalar type;
    bool isFloat;
    bool isUnsigned;
    bool isVector;
  };

  std::vector<std::string> texts;  // around the items
  std::vector<Item> items;
  bool explains;  // the requirement after it
};

struct Thread;
struct Meeting;
// What a collective computes. `read` has the elements of its accesses, row after row.
using Collective = void (*)(const Meeting& meeting, std::span<Thread> threads, std::span<const int64_t> read);

// What a warp does at one of a pipeline's barriers.
struct PhaseStep {
  int32_t pipeline;  // its buffer
  bool isFull;
  Register stage;
  std::optional<Register> parity;  // that it waits for; without one, it arrives
};

// A collective, or the kernel's end.
struct Meeting {
  std::vector<Register> rounds;  // of the loops around it, outermost first
  Site site;
  std::string noun = {};
  int width = 0;  // how many threads meet; 0 for the block
  bool ordersMemory = false;
  Collective compute = nullptr;
  std::vector<Register> operands = {};
  std::vector<Scalar> types = {};  // of the operands
  bool isFloat = false;            // the result
  Register result = 0;
  int32_t count = 0;                              // of the result's registers
  std::vector<int32_t> accesses = {};             // whole rows and tiles, which all of them read
  std::set<std::string, std::less<>> flags = {};  // the op's unit attributes
  std::optional<PhaseStep> phase = {};
};

struct Parameter {
  Register target;
  Scalar type;
};

struct Program {
  int threads = 0;
  int producers = 0;  // the last of those
  int clusterSize = 1;
  int64_t sharedBytes = 0;
  bool judgesRaces = true;  // not of a motif that runs alone: its callers decide which thread touches what
  bool awaitsPrevious = false;
  Register registers = kFirstFreeRegister;
  std::vector<std::pair<Register, int64_t>> constants;
  std::vector<std::shared_ptr<const std::vector<int32_t>>> tables;
  std::vector<Parameter> parameters;
  std::vector<Instruction> code;
  // The start of `code`, as far as it takes to know every operand's shape. It touches no memory.
  std::vector<Instruction> prologue;
  std::vector<Buffer> buffers;
  std::vector<Access> accesses;
  std::vector<Loop> loops;
  std::vector<Requirement> requirements;
  std::vector<Printout> printouts;
  std::vector<Meeting> meetings;
};

}  // namespace tenon::simulator
