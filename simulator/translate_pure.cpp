// Translates constants, arithmetic and vector ops, to one instruction for each element.
#include <array>

#include <llvm/ADT/StringSwitch.h>
#include <llvm/ADT/TypeSwitch.h>

#include "simulator/assembler.h"
#include "simulator/functions.h"

namespace tenon::simulator {
namespace {

namespace arith = mlir::arith;

std::optional<Opcode> findElementwise(mlir::Operation* op) {
  return llvm::StringSwitch<std::optional<Opcode>>(op->getName().getStringRef())
      .Case("arith.addi", Opcode::Add)
      .Case("arith.subi", Opcode::Sub)
      .Case("arith.muli", Opcode::Mul)
      .Case("arith.divsi", Opcode::DivSigned)
      .Case("arith.divui", Opcode::DivUnsigned)
      .Case("arith.remsi", Opcode::RemSigned)
      .Case("arith.remui", Opcode::RemUnsigned)
      .Case("arith.floordivsi", Opcode::FloorDiv)
      .Case("arith.ceildivsi", Opcode::CeilDiv)
      .Case("arith.minsi", Opcode::MinSigned)
      .Case("arith.minui", Opcode::MinUnsigned)
      .Case("arith.maxsi", Opcode::MaxSigned)
      .Case("arith.maxui", Opcode::MaxUnsigned)
      .Case("arith.andi", Opcode::And)
      .Case("arith.ori", Opcode::Or)
      .Case("arith.xori", Opcode::Xor)
      .Case("arith.shli", Opcode::ShiftLeft)
      .Case("arith.shrsi", Opcode::ShiftRightSigned)
      .Case("arith.shrui", Opcode::ShiftRightUnsigned)
      .Case("arith.extui", Opcode::ZeroExtend)
      .Case("arith.trunci", Opcode::Move)
      .Case("arith.addf", Opcode::FloatAdd)
      .Case("arith.subf", Opcode::FloatSub)
      .Case("arith.mulf", Opcode::FloatMul)
      .Case("arith.divf", Opcode::FloatDiv)
      .Case("arith.minnumf", Opcode::FloatMin)
      .Case("arith.maxnumf", Opcode::FloatMax)
      .Case("arith.negf", Opcode::FloatNegate)
      .Case("arith.extf", Opcode::ConvertFloat)
      .Case("arith.truncf", Opcode::ConvertFloat)
      .Case("arith.sitofp", Opcode::SignedToFloat)
      .Case("arith.uitofp", Opcode::UnsignedToFloat)
      .Case("math.absf", Opcode::FloatAbs)
      .Case("math.fma", Opcode::Fma)
      .Case("tenon.permute_bytes", Opcode::PermuteBytes)
      .Case("tenon.select_bits", Opcode::SelectBits)
      .Default(std::nullopt);
}

// The outcomes that a predicate's name accepts, for "eq" as for "sle" and "one".
int outcomesOf(llvm::StringRef predicate) {
  return llvm::StringSwitch<int>(predicate)
      .EndsWith("eq", kEqual)
      .EndsWith("ne", kLess | kGreater)
      .EndsWith("lt", kLess)
      .EndsWith("le", kLess | kEqual)
      .EndsWith("gt", kGreater)
      .EndsWith("ge", kGreater | kEqual)
      .Case("ord", kLess | kEqual | kGreater)
      .Case("true", kLess | kEqual | kGreater | kUnordered)
      .Default(0);
}

int64_t bitsOf(mlir::Attribute scalar) {
  if (auto integer = mlir::dyn_cast<mlir::IntegerAttr>(scalar)) return integer.getValue().getSExtValue();
  return mlir::cast<mlir::FloatAttr>(scalar).getValue().bitcastToAPInt().getSExtValue();
}

class PureTranslator {
 public:
  PureTranslator(mlir::Value result, Assembler& assembler) : result_(result), assembler_(assembler) {}

  // A scalar operand serves every element.
  void emitElementwise(Opcode opcode, mlir::ValueRange operands, int32_t detail = 0) {
    const Register result = assembler_.define(result_);
    for (int32_t i = 0; i < lengthOf(result_); ++i) {
      std::array<Register, 3> sources = {};
      for (auto [source, operand] : llvm::zip(sources, operands)) {
        source = assembler_[operand] + (lengthOf(operand) > 1 ? i : 0);
      }
      assembler_.emit(
          {opcode, scalarOf(operands[0]), scalarOf(result_), result + i, sources[0], sources[1], sources[2], detail});
    }
  }

  void translate(arith::ConstantOp op) {
    scalarOf(result_);  // rejects the types that a register cannot hold
    auto dense = mlir::dyn_cast<mlir::DenseElementsAttr>(op.getValue());
    assembler_.alias(result_,
                     dense ? assembler_.constants(llvm::map_to_vector(dense.getValues<mlir::Attribute>(), bitsOf))
                           : assembler_.constant(bitsOf(op.getValue())));
  }

  void translate(arith::CmpIOp op) {
    const llvm::StringRef predicate = stringifyEnum(op.getPredicate());
    emitElementwise(predicate.starts_with("u") ? Opcode::CompareUnsigned : Opcode::CompareSigned, op->getOperands(),
                    outcomesOf(predicate));
  }

  void translate(arith::CmpFOp op) {
    const llvm::StringRef predicate = stringifyEnum(op.getPredicate());
    emitElementwise(Opcode::CompareFloat, op->getOperands(),
                    outcomesOf(predicate) | (predicate.starts_with("u") ? kUnordered : 0));
  }

  void translate(arith::SelectOp op) {
    emitElementwise(Opcode::Select, {op.getTrueValue(), op.getFalseValue(), op.getCondition()});
  }

  void translate(ir::SaturateOp op) {
    emitElementwise(op.getIsUnsigned() ? Opcode::SaturateUnsigned : Opcode::SaturateSigned, op->getOperands());
  }

  void translate(ir::LookUpOp op) {
    assembler_.emit({.opcode = Opcode::LookUp,
                     .to = scalarOf(result_),
                     .result = assembler_.define(result_),
                     .a = assembler_[op.getIndex()],
                     .b = assembler_.table(op.getTable()),
                     .detail = static_cast<int32_t>(op.getTable().size() - 1)});
  }

  void translate(arith::ExtSIOp op) { assembler_.alias(result_, assembler_[op.getIn()]); }
  void translate(arith::BitcastOp op) { assembler_.alias(result_, assembler_[op.getIn()]); }
  void translate(mlir::vector::BroadcastOp op) { emitElementwise(Opcode::Move, op->getOperands()); }

  void translate(mlir::vector::ExtractOp op) {
    const llvm::ArrayRef<int64_t> position = op.getStaticPosition();
    if (position.size() != 1 || position[0] < 0) reject(op.getLoc(), "a 'vector.extract' without a constant position");
    assembler_.alias(result_, assembler_[op.getSource()] + static_cast<Register>(position[0]));
  }

  void translate(mlir::vector::FromElementsOp op) {
    Register target = assembler_.define(result_);
    for (const mlir::Value element : op.getElements()) assembler_.move(target++, assembler_[element], 1);
  }

  // Elements count from the low bits up.
  void translate(mlir::vector::BitCastOp op) {
    const Scalar to = scalarOf(result_);
    const int32_t fromBits = 64 - scalarOf(op.getSource()).unusedBits;
    const int32_t toBits = 64 - to.unusedBits;
    const Register first = assembler_.define(result_);
    for (int32_t i = 0; i < lengthOf(result_); ++i) {
      const Register source = assembler_[op.getSource()] + i * toBits / fromBits;
      if (toBits <= fromBits) {
        assembler_.emit({.opcode = Opcode::ShiftRightSigned,
                         .to = to,
                         .result = first + i,
                         .a = source,
                         .b = assembler_.constant(i * toBits % fromBits)});
      }
      for (int32_t part = 1; part < toBits / fromBits; ++part) {
        assembler_.emit({.opcode = Opcode::Concatenate,
                         .to = to,
                         .result = first + i,
                         .a = part == 1 ? source : first + i,
                         .b = source + part,
                         .c = assembler_.constant(part * fromBits)});
      }
    }
  }

 private:
  mlir::Value result_;
  Assembler& assembler_;
};

}  // namespace

bool translatePure(mlir::Operation* op, Assembler& assembler) {
  if (op->getNumResults() != 1) return false;
  PureTranslator translator(op->getResult(0), assembler);
  if (const std::optional<Opcode> opcode = findElementwise(op)) {
    translator.emitElementwise(*opcode, op->getOperands());
    return true;
  }
  if (const std::optional<int32_t> function = findFunction(op->getName().getStringRef())) {
    translator.emitElementwise(Opcode::Call, op->getOperands(), *function);
    return true;
  }
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case<arith::ConstantOp, arith::CmpIOp, arith::CmpFOp, arith::SelectOp, arith::ExtSIOp, arith::BitcastOp,
            ir::SaturateOp, ir::LookUpOp, mlir::vector::BroadcastOp, mlir::vector::ExtractOp,
            mlir::vector::FromElementsOp, mlir::vector::BitCastOp>([&](auto known) {
        translator.translate(known);
        return true;
      })
      .Default(false);
}

}  // namespace tenon::simulator
