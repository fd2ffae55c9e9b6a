// Tells a mask by its value in each thread, however it is written.
#include "prover/kernels/votes.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "contracts/contract.h"

namespace tenon::prover {
namespace {

namespace arith = mlir::arith;
using Number = std::optional<int64_t>;

// Sign-extended, as constants are. None unless a few ops compute it from the thread's index.
Number evaluate(mlir::Value value, int64_t thread, int& budget) {
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || !value.getType().isIntOrIndex() || --budget < 0) return std::nullopt;
  if (const Number constant = mlir::getConstantIntValue(value)) return constant;
  llvm::SmallVector<int64_t, 3> x;
  for (const mlir::Value operand : op->getOperands()) {
    const Number each = evaluate(operand, thread, budget);
    if (!each || *each < INT32_MIN || *each > INT32_MAX) return std::nullopt;
    x.push_back(*each);
  }
  const bool isWord = value.getType().isInteger(32);
  const auto shifts = [&] { return x[1] >= 0 && x[1] < 32; };
  const Number result =
      llvm::TypeSwitch<mlir::Operation*, Number>(op)
          .Case([&](ir::ThreadOp) { return thread; })
          .Case([&](ir::ModOp) { return x[0] >= 0 && x[1] > 0 ? Number(x[0] % x[1]) : std::nullopt; })
          .Case([&](arith::AddIOp) { return x[0] + x[1]; })
          .Case([&](arith::SubIOp) { return x[0] - x[1]; })
          .Case([&](arith::AndIOp) { return x[0] & x[1]; })
          .Case([&](arith::XOrIOp) { return x[0] ^ x[1]; })
          .Case([&](arith::MinSIOp) { return std::min(x[0], x[1]); })
          .Case([&](arith::IndexCastOp) { return x[0]; })
          .Case([&](arith::SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
          .Case([&](arith::ShLIOp) { return shifts() ? Number(x[0] << x[1]) : std::nullopt; })
          .Case([&](arith::ShRUIOp) {
            return shifts() && isWord ? Number(static_cast<uint32_t>(x[0]) >> x[1]) : std::nullopt;
          })
          .Case([&](arith::CmpIOp each) {
            return each.getPredicate() == arith::CmpIPredicate::slt ? Number(x[0] < x[1] ? -1 : 0) : std::nullopt;
          })
          .Default([](mlir::Operation*) { return std::nullopt; });
  if (!result || value.getType().isIndex()) return result;
  return llvm::SignExtend64(*result, value.getType().getIntOrFloatBitWidth());
}

// Whether it has the bits below `lane + more`.
bool isMaskOfLanes(mlir::Value mask, int more) {
  return llvm::all_of(llvm::seq(kMaxThreads), [&](int thread) {
    int budget = 64;
    return evaluate(mask, thread, budget) == static_cast<int32_t>((int64_t{1} << (thread % 32 + more)) - 1);
  });
}

}  // namespace

void countVotesByScans(mlir::func::FuncOp kernel) {
  kernel.walk([](ir::BallotOp ballot) {
    mlir::ImplicitLocOpBuilder ops(ballot.getLoc(), ballot->getNextNode());
    const auto constant = [&](int64_t value) -> mlir::Value { return arith::ConstantIndexOp::create(ops, value); };
    mlir::Value own;
    mlir::Value scan;
    const auto replaceCounts = [&](mlir::Value word, llvm::function_ref<mlir::Value()> build) {
      for (mlir::Operation* count : word.getUsers()) {
        for (mlir::Operation* cast : count->getUsers()) {
          if (!mlir::isa<mlir::math::CtPopOp>(count) || !mlir::isa<arith::IndexCastOp>(cast)) continue;
          if (!scan) {
            const mlir::Value one = constant(1);
            own = arith::SelectOp::create(ops, ballot.getCondition(), one, constant(0));
            scan = ir::WarpScanOp::create(ops, own.getType(), own);
          }
          cast->getResult(0).replaceAllUsesWith(build());
        }
      }
    };
    replaceCounts(ballot, [&] { return ir::ShuffleOp::create(ops, scan.getType(), scan, constant(31)); });
    for (mlir::Operation* user : ballot->getUsers()) {
      if (!mlir::isa<arith::AndIOp>(user)) continue;
      const mlir::Value mask = user->getOperand(user->getOperand(0) == ballot ? 1 : 0);
      if (isMaskOfLanes(mask, 0))
        replaceCounts(user->getResult(0), [&] { return arith::SubIOp::create(ops, scan, own); });
      if (isMaskOfLanes(mask, 1)) replaceCounts(user->getResult(0), [&] { return scan; });
    }
  });
}

}  // namespace tenon::prover
