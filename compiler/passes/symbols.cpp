// Translates integer and boolean ops to terms.
#include "compiler/passes/symbols.h"

#include <llvm/ADT/TypeSwitch.h>

#include "dialect/pipelines.h"

namespace tenon {

namespace arith = mlir::arith;

namespace {

std::optional<TermOp> integerOpOf(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, std::optional<TermOp>>(op)
      .Case([](arith::AddIOp) { return TermOp::Add; })
      .Case([](arith::SubIOp) { return TermOp::Sub; })
      .Case([](arith::MulIOp) { return TermOp::Mul; })
      .Case([](arith::FloorDivSIOp) { return TermOp::Div; })
      .Case([](arith::CeilDivSIOp) { return TermOp::CeilDiv; })
      .Case([](ir::ModOp) { return TermOp::Mod; })
      .Case([](arith::MinSIOp) { return TermOp::Min; })
      .Case([](arith::MaxSIOp) { return TermOp::Max; })
      .Case([](arith::AndIOp) { return TermOp::BitAnd; })
      .Case([](arith::OrIOp) { return TermOp::BitOr; })
      .Case([](arith::XOrIOp) { return TermOp::BitXor; })
      .Case([](arith::ShLIOp) { return TermOp::ShiftLeft; })
      .Case([](arith::ShRSIOp) { return TermOp::ShiftRight; })
      .Default([](mlir::Operation*) { return std::nullopt; });
}

constexpr Range kNotNegative{0, INT64_MAX};

}  // namespace

Symbols::Symbols(mlir::func::FuncOp kernel, Contract& contract) : contract_(contract), terms_(contract.terms) {
  named("arch", Range::between(kArchitectures.front(), kArchitectures.back()), Level::Specialized);
  define(kernel.getBody().front());
}

Term Symbols::fresh(const Range& domain) {
  contract_.symbols.emplace_back();
  symbolLevels_.push_back(Level::Varying);
  return domains_.emplace_back(terms_.symbol(static_cast<int64_t>(symbolLevels_.size()) - 1), domain).first;
}

Term Symbols::named(const std::string& spelling, const Range& domain, Level level) {
  const auto [entry, isNew] = named_.try_emplace(spelling);
  if (isNew) {
    entry->second = fresh(domain);
    contract_.symbols.back() = spelling;
    symbolLevels_.back() = level;
  }
  return entry->second;
}

Symbols::Level Symbols::levelOf(Term term) {
  while (levels_.size() <= static_cast<size_t>(term)) {
    const TermNode& node = terms_[static_cast<Term>(levels_.size())];
    Level level = node.op == TermOp::Symbol ? symbolLevels_[node.value] : Level::Specialized;
    const std::array operands{node.a, node.b, node.c};
    for (int i = 0; i < arityOf(node.op); ++i) level = std::max(level, levels_[operands[i]]);
    levels_.push_back(level);
  }
  return levels_[term];
}

Term Symbols::opaque(mlir::Value value) {
  return fresh(value.getType().isIndex() ? Range::ofBits(64) : Range::between(0, 1));
}

Term Symbols::argument(ir::ArgumentOp op) {
  const llvm::StringRef name = op.getName();
  if (name == kMultiprocessors) return named(name.str(), Range::between(1, kMaxMultiprocessors), Level::Specialized);
  Range domain = op.getType().isIndex() ? Range::ofBits(64) : Range::between(0, 1);
  if (name.starts_with("stride(") || name.starts_with("alignment(")) domain = kNotNegative;
  if (op->hasAttr(ir::kDimensionAttr) || name.starts_with("extent(")) domain = Range::between(0, kMaxExtent);
  return named(name.str(), domain, op->hasAttr(ir::kSpecializedAttr) ? Level::Specialized : Level::Shape);
}

Term Symbols::compare(arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  if (!isTracked(op.getLhs())) return opaque(op);
  const Term a = (*this)[op.getLhs()];
  const Term b = (*this)[op.getRhs()];
  switch (op.getPredicate()) {
    case eq:
      return terms_.make(TermOp::Equal, a, b);
    case ne:
      return terms_.make(TermOp::Not, terms_.make(TermOp::Equal, a, b));
    case slt:
      return terms_.make(TermOp::Less, a, b);
    case sle:
      return terms_.make(TermOp::LessEqual, a, b);
    case sgt:
      return terms_.make(TermOp::Less, b, a);
    case sge:
      return terms_.make(TermOp::LessEqual, b, a);
    default:
      return opaque(op);
  }
}

Term Symbols::select(Term condition, mlir::Value a, mlir::Value b) {
  const Term first = (*this)[a];
  const Term second = (*this)[b];
  if (a.getType().isIndex()) return terms_.make(TermOp::Select, condition, first, second);
  // As `&&` and `||`, so that each side can be assumed or dropped by itself.
  const Term otherwise = terms_.make(TermOp::Not, condition);
  if (terms_.constantOf(first) == 1) return terms_.make(TermOp::Or, condition, second);
  if (terms_.constantOf(second) == 1) return terms_.make(TermOp::Or, otherwise, first);
  return terms_.make(TermOp::Or, terms_.make(TermOp::And, condition, first),
                     terms_.make(TermOp::And, otherwise, second));
}

Term Symbols::translate(mlir::OpResult result) {
  mlir::Operation* op = result.getOwner();
  const auto operand = [&](int i) { return (*this)[op->getOperand(i)]; };
  if (const std::optional<TermOp> kind = integerOpOf(op)) {
    if (result.getType().isIndex()) return terms_.make(*kind, operand(0), operand(1));
    if (kind == TermOp::BitAnd || kind == TermOp::BitOr) {
      return terms_.make(kind == TermOp::BitAnd ? TermOp::And : TermOp::Or, operand(0), operand(1));
    }
    if (kind != TermOp::BitXor) return opaque(result);
    const bool negates = terms_.constantOf(operand(1)) == 1;
    return terms_.make(TermOp::Not, negates ? operand(0) : terms_.make(TermOp::Equal, operand(0), operand(1)));
  }
  const auto sourceBits = [&] { return static_cast<int>(op->getOperand(0).getType().getIntOrFloatBitWidth()); };
  return llvm::TypeSwitch<mlir::Operation*, Term>(op)
      .Case([&](arith::ConstantOp constant) {
        const llvm::APInt value = mlir::cast<mlir::IntegerAttr>(constant.getValue()).getValue();
        return terms_.constant(value.getBitWidth() == 1 ? static_cast<int64_t>(value.getZExtValue())
                                                        : value.getSExtValue());
      })
      .Case([&](ir::ArgumentOp each) { return argument(each); })
      .Case([&](ir::ThreadOp) { return thread_; })
      .Case([&](ir::PinOp) { return operand(0); })
      .Case([&](ir::BlockIndexOp index) { return blocks_[index.getAxis()]; })
      .Case([&](ir::GridSizeOp size) {
        if (ir::countsProducers(size)) return terms_.constant(ir::producersOf(op));
        return launch_ ? (*this)[launch_->getOperand(size.getAxis())] : opaque(result);
      })
      .Case([&](ir::AcquireOp acquire) {
        if (result == acquire.getStage()) return fresh(Range::between(0, ir::stagesOf(acquire.getPipeline()) - 1));
        return terms_.make(TermOp::Less, thread_, terms_.constant(ir::producersOf(op)));
      })
      .Case([&](arith::CmpIOp each) { return compare(each); })
      .Case([&](arith::SelectOp each) { return select(operand(0), each.getTrueValue(), each.getFalseValue()); })
      .Case([&](mlir::scf::IfOp each) {
        const unsigned number = result.getResultNumber();
        return select(operand(0), each.thenYield().getOperand(number), each.elseYield().getOperand(number));
      })
      .Case([&](arith::IndexCastOp cast) {
        const bool countsBits = cast.getIn().getDefiningOp<mlir::math::CtPopOp>() != nullptr;
        return fresh(countsBits ? Range::between(0, sourceBits()) : Range::ofBits(sourceBits()));
      })
      .Case([&](arith::IndexCastUIOp) { return fresh(Range::between(0, (Wide{1} << sourceBits()) - 1)); })
      .Case([&](ir::AlignmentOp each) {
        auto whole = each.getView().getDefiningOp<ir::OperandOp>();
        return whole ? alignmentOf(whole) : fresh(kNotNegative);
      })
      .Default([&](mlir::Operation*) { return opaque(result); });
}

// In program order, so that a symbol is newer than the terms that bound it.
void Symbols::define(mlir::Block& block) {
  for (const mlir::Value value : block.getArguments()) {
    if (isTracked(value)) values_[value] = opaque(value);
  }
  for (mlir::Operation& op : block) {
    if (auto launch = mlir::dyn_cast<ir::LaunchOp>(op)) {
      launch_ = launch;
      for (Term& axis : blocks_) axis = fresh(Range::between(0, kMaxExtent - 1));
      thread_ = fresh(Range::between(0, kMaxThreads - 1));
    }
    for (mlir::Region& region : op.getRegions()) {
      if (!region.empty()) define(region.front());
    }
    for (const mlir::OpResult result : op.getResults()) {
      if (!isTracked(result)) continue;
      const Term term = translate(result);
      values_[result] = term;
    }
  }
}

Term Symbols::alignmentOf(ir::OperandOp operand) {
  return named(Variable{Variable::Kind::Alignment, operand.getName().str()}.spelling(), kNotNegative,
               ir::isLaterPlane(operand) ? Level::Varying : Level::Shape);
}

Term Symbols::conditionOf(ir::RequireOp op) {
  const auto values = llvm::map_to_vector(op.getValues(), [&](mlir::Value value) { return (*this)[value]; });
  return terms_.import(op.getPredicate().getFormula(), values);
}

}  // namespace tenon
