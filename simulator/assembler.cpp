// Lays values out in registers.
#include "simulator/assembler.h"

#include <mlir/IR/TypeUtilities.h>

namespace tenon::simulator {

Scalar scalarOf(mlir::Value value) { return scalarOf(mlir::getElementTypeOrSelf(value.getType()), value.getLoc()); }

Scalar scalarOf(mlir::Type type, mlir::Location location) {
  if (type.isF64()) return {};
  if (type.isF32()) return {32, Element::F32};
  if (type.isF16()) return {48, Element::F16};
  if (type.isBF16()) return {48, Element::BF16};
  if (mlir::isa<mlir::Float8E4M3FNType>(type)) return {56, Element::E4M3};
  if (mlir::isa<mlir::Float8E5M2Type>(type)) return {56, Element::E5M2};
  for (const unsigned width : {1, 8, 16, 32, 64}) {
    if (type.isSignlessInteger(width)) return {.unusedBits = static_cast<uint8_t>(64 - width)};
  }
  std::string name;
  llvm::raw_string_ostream(name) << type;
  reject(location, "a value of type '", name, "'");
}

int32_t lengthOf(mlir::Value value) {
  if (mlir::isa<ir::ViewType>(value.getType())) return 2;
  auto vector = mlir::dyn_cast<mlir::VectorType>(value.getType());
  if (!vector) return 1;
  if (vector.getRank() != 1) reject(value.getLoc(), "a vector with ", vector.getRank(), " axes");
  return static_cast<int32_t>(vector.getNumElements());
}

std::vector<Register> Assembler::registersOf(mlir::ValueRange values) const {
  std::vector<Register> registers;
  registers.reserve(values.size());
  for (const mlir::Value value : values) registers.push_back((*this)[value]);
  return registers;
}

Register Assembler::constant(int64_t value) {
  const auto [entry, added] = constants_.try_emplace(value);
  if (added) entry->second = constants(value);
  return entry->second;
}

Register Assembler::table(llvm::ArrayRef<int32_t> words) {
  auto& tables = program_.tables;
  auto known = llvm::find_if(tables, [&](const auto& each) { return words.equals(*each); });
  if (known == tables.end()) known = tables.insert(known, std::make_shared<const std::vector<int32_t>>(words.vec()));
  return constant(std::bit_cast<int64_t>((*known)->data()));
}

Register Assembler::constants(llvm::ArrayRef<int64_t> values) {
  const Register first = program_.registers;
  for (const int64_t value : values) program_.constants.emplace_back(allocate(1), value);
  return first;
}

void Assembler::move(Register target, Register source, int32_t count) {
  if (target == source) return;
  for (int32_t i = 0; i < count; ++i) emit({.opcode = Opcode::Move, .result = target + i, .a = source + i});
}

}  // namespace tenon::simulator
