// Spells the warp's exchanges and the atomics.
#include "compiler/cuda/instructions.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/TypeSwitch.h>

#include "dialect/queries.h"

namespace tenon::cuda {
namespace {

Code allLanes() { return literal(CType::Unsigned, 0xffffffff); }

Called shuffle(std::string_view function, const std::vector<Registers>& operands) {
  Called called{"other", {}};
  for (const Code& code : operands[0]) {
    const Code word = bitsOf(code.type) < 32 ? convert(code, CType::Unsigned) : code;
    called.result.push_back(call(code.type, function, {allLanes(), word, operands[1].front()}));
  }
  return called;
}

Called vote(std::string_view noun, std::string_view function, const Code& operand) {
  return {noun, {call(CType::Unsigned, function, {allLanes(), operand})}};
}

// Integers are added as unsigned ones, which wrap.
Called scan(const Code& value) {
  const CType type = value.type == CType::Float ? CType::Float : integerType(bitsOf(value.type), /*isSigned=*/false);
  return {"sum", {call(type, concat("warp_scan<", spellingOf(type), ">"), {value})}};
}

Called atomic(ir::AtomicOp op, const std::vector<Registers>& operands) {
  const CType type = integerType(32, !op.getIsUnsigned());
  const Code pointer{concat("(", spellingOf(type), "*)", textWithin(operands[0].front(), Precedence::Unary))};
  const Code value = convert(operands[1].front(), type);
  if (op.getExpected()) return {"old", {call(type, "atomicCAS", {pointer, convert(operands[2].front(), type), value})}};
  const llvm::StringRef name = op.getCombiner() == "exchange" ? "exch" : op.getCombiner();
  return {"old", {call(type, concat("atomic", llvm::toUpper(name[0]), name.drop_front().str()), {pointer, value})}};
}

}  // namespace

Called callOf(ir::Instruction op, const std::vector<Registers>& operands) {
  const Code& first = operands.at(0).front();
  return llvm::TypeSwitch<mlir::Operation*, Called>(op)
      .Case([&](ir::ShuffleXorOp) { return shuffle("__shfl_xor_sync", operands); })
      .Case([&](ir::ShuffleOp) { return shuffle("__shfl_sync", operands); })
      .Case([&](ir::BallotOp) { return vote("votes", "__ballot_sync", first); })
      .Case([&](ir::WarpMaxOp) { return vote("most", "__reduce_max_sync", convert(first, CType::Unsigned)); })
      .Case([&](ir::WarpScanOp) { return scan(first); })
      .Case([&](ir::AtomicOp each) { return atomic(each, operands); })
      .Default([](mlir::Operation* other) -> Called {
        fail(Rule::Usage, ir::traceOf(other->getLoc()).front(), ir::nounOf(other), " has no CUDA form");
      });
}

}  // namespace tenon::cuda
