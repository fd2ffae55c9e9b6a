// Packs and unpacks elements, and sees where that comes to nothing.
#include "compiler/cuda/registers.h"

#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Support/DebugStringHelper.h>

#include "contracts/diagnostic.h"

namespace tenon::cuda {
namespace {

int elementsPerRegister(mlir::Type type) { return isPacked(type) ? 32 / bitsOf(elementTypeOf(type)) : 1; }

Code packWord(llvm::ArrayRef<Code> elements, int bits) {
  bool isConstant = true;
  bool isOneWord = !elements.front().word.empty();
  uint64_t constant = 0;
  for (const auto& [lane, element] : llvm::enumerate(elements)) {
    isConstant &= element.constant.has_value();
    isOneWord &= element.word == elements.front().word && element.lane == static_cast<int>(lane);
    constant |= element.constant.value_or(0) << (lane * bits);
  }
  if (isConstant) return literal(CType::Unsigned, constant);
  if (isOneWord) return {elements.front().word, CType::Unsigned};
  if (elements.size() == 1) return convert(elements.front(), CType::Unsigned);
  std::vector<Code> arguments = elements.vec();
  // Unlike a shift, this lets an instruction on pairs take the half from where it is.
  for (Code& each : arguments) {
    if (bits == 16 && !each.word.empty() && each.lane == 1)
      each = call(each.type, "high_half", {{each.word, CType::Unsigned}});
  }
  arguments.resize(32 / bits, literal(CType::Int, 0));
  return call(CType::Unsigned, bits == 16 ? "pack_halves" : "pack_bytes", arguments);
}

Code bitcastRegister(const Code& code, CType type) {
  if (code.constant) return literal(type, *code.constant);
  if (code.type == CType::Float && type != CType::Float) return call(CType::Unsigned, "__float_as_uint", {code});
  if (code.type != CType::Float && type == CType::Float) return call(type, "__uint_as_float", {code});
  return type == CType::Int ? code : convert(code, type);
}

Registers joinWords(const Registers& words) {
  Registers joined;
  for (size_t i = 0; i < words.size(); i += 2)
    joined.push_back(
        call(CType::Long, "join_words",
             {bitcastRegister(words[i], CType::Unsigned), bitcastRegister(words[i + 1], CType::Unsigned)}));
  return joined;
}

Registers splitWords(const Registers& joined) {
  Registers words;
  for (const Code& each : joined)
    words.insert(words.end(), {convert(each, CType::Unsigned), call(CType::Unsigned, "high_word", {each})});
  return words;
}

}  // namespace

CType elementTypeOf(mlir::Type type) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  const mlir::Type element = vector && vector.getRank() == 1 ? vector.getElementType() : type;
  if (element.isF32()) return CType::Float;
  if (element.isF16()) return CType::F16;
  if (element.isBF16()) return CType::BF16;
  if (mlir::isa<mlir::Float8E4M3FNType>(element)) return CType::E4M3;
  if (mlir::isa<mlir::Float8E5M2Type>(element)) return CType::E5M2;
  for (const CType integer : {CType::Bool, CType::U8, CType::U16, CType::Int, CType::Long}) {
    if (element.isSignlessInteger(bitsOf(integer))) return integer;
  }
  failUsage("the type ", mlir::debugString(type), " has no CUDA form");
}

CType registerTypeOf(mlir::Type type) {
  const CType element = elementTypeOf(type);
  const bool isWord = isPacked(type) || (element == CType::Int && mlir::isa<mlir::VectorType>(type));
  return isWord ? CType::Unsigned : element;
}

int registerCountOf(mlir::Type type) { return llvm::divideCeilSigned(elementCountOf(type), elementsPerRegister(type)); }

int elementCountOf(mlir::Type type) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(type);
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

bool isPacked(mlir::Type type) {
  const int bits = bitsOf(elementTypeOf(type));
  return mlir::isa<mlir::VectorType>(type) && (bits == 8 || bits == 16);
}

Code elementOf(const Registers& registers, mlir::Type type, int index) {
  if (!isPacked(type)) return registers[index];
  const CType element = elementTypeOf(type);
  const Code& word = registers[index / elementsPerRegister(type)];
  const int lane = index % elementsPerRegister(type);
  const int shift = lane * bitsOf(element);
  if (word.constant) return literal(element, *word.constant >> shift);
  Code code = convert(lane == 0 ? word : binary(word.type, word, ">>", literal(CType::Int, shift)), element);
  // Most instructions can name a part of a register, so this is worth no variable.
  code.depth = 0;
  code.word = word.text;
  code.lane = lane;
  return code;
}

Registers fromElements(const std::vector<Code>& elements, mlir::Type type) {
  if (!isPacked(type)) return elements;
  Registers words;
  const size_t count = elementsPerRegister(type);
  for (size_t first = 0; first < elements.size(); first += count) {
    words.push_back(
        packWord(llvm::ArrayRef(elements).drop_front(first).take_front(count), bitsOf(elementTypeOf(type))));
  }
  return words;
}

Registers bitcast(const Registers& registers, mlir::Type type) {
  const CType target = isPacked(type) ? CType::Unsigned : elementTypeOf(type);
  if (bitsOf(target) == 64 && bitsOf(registers.front().type) == 32) return joinWords(registers);
  if (bitsOf(target) == 32 && bitsOf(registers.front().type) == 64) return bitcast(splitWords(registers), type);
  const bool areWords = bitsOf(target) == bitsOf(registers.front().type);
  if (!areWords) failUsage("a bitcast to ", mlir::debugString(type), " has no CUDA form");
  Registers result;
  for (const Code& code : registers) result.push_back(bitcastRegister(code, target));
  return result;
}

}  // namespace tenon::cuda
