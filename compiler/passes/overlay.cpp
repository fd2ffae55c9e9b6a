// Finds the shared arrays that are never in use together: a barrier lies between them, or they belong to the two sides
// of a branch that a block takes as a whole. It runs before any specialization, so all of them agree with the contract.
#include "compiler/passes/overlay.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include "compiler/passes/kernel_pass.h"
#include "dialect/clusters.h"
#include "dialect/pipelines.h"

namespace tenon {
namespace {

namespace scf = mlir::scf;

// Cuts within cuts of one block. Even ones halve the bytes, so few kernels come near it.
constexpr int kMostCuts = 24;
constexpr int64_t kForever = INT64_MAX;

// Times count the kernel's ops in the order of the source.
struct Span {
  int64_t first = kForever;
  int64_t last = -1;
};

// When each array is first and last in use. A copy uses its target until a wait is sure to have ended it.
class Lifetimes {
 public:
  explicit Lifetimes(mlir::func::FuncOp kernel) {
    const Copies left = walk(kernel.front());
    for (mlir::Operation* array : llvm::concat<mlir::Operation* const>(left.open, left.closed))
      arrays[array].last = kForever;
    arrays.remove_if([&](const auto& each) { return pinned_.contains(each.first); });
  }

  llvm::MapVector<mlir::Operation*, Span> arrays;
  llvm::DenseMap<mlir::Operation*, Span> ops;

 private:
  // The targets of a block's copies that may be unfinished, by whether their group is closed.
  struct Copies {
    llvm::SetVector<mlir::Operation*> open;
    llvm::SetVector<mlir::Operation*> closed;
  };

  void use(mlir::Operation* array) {
    Span& span = arrays[array];
    span = {std::min(span.first, now_), now_};
  }

  void note(mlir::Operation* op, Copies& copies) {
    auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op);
    for (const ir::ViewAccess& access : ir::accessesOf(op)) {
      mlir::Operation* root = ir::shapeOf(access.view).root;
      if (!mlir::isa_and_present<ir::SharedOp>(root)) continue;
      use(root);
      if (access.kind == ir::ViewAccess::Kind::Copy) copies.open.insert(root);
      // A barrier does not order these against the threads' own accesses.
      if (mlir::isa<ir::WgmmaOp>(op) || (copy && copy.getBulk()) || access.isTile() || ir::isPipeline(root) ||
          ir::isDistributed(root))
        pinned_.insert(root);
    }
    if (mlir::isa<ir::CommitCopiesOp>(op)) copies.closed.insert_range(copies.open.takeVector());
    if (auto wait = mlir::dyn_cast<ir::WaitCopiesOp>(op); wait && wait.getPending() == 0) {
      for (mlir::Operation* array : copies.closed.takeVector()) use(array);
    }
  }

  Copies walk(mlir::Block& block) {
    Copies copies;
    for (mlir::Operation& op : block) {
      const int64_t start = ++now_;
      note(&op, copies);
      for (mlir::Region& region : op.getRegions()) {
        if (region.empty()) continue;
        const Copies inner = walk(region.front());
        copies.open.insert_range(inner.open);
        copies.closed.insert_range(inner.closed);
      }
      ops[&op] = {start, now_};
    }
    return copies;
  }

  int64_t now_ = 0;
  llvm::DenseSet<mlir::Operation*> pinned_;
};

using Arrays = std::vector<mlir::Operation*>;

// Arrays that are placed as one. They can have the bytes of any whose last use is before `cleared`.
struct Tenant {
  Arrays arrays;
  int64_t cleared = kForever;  // the time of the latest barrier that a block passes on every way to them
  int64_t last = -1;
  int64_t bytes = 0;

  void add(const Tenant& other) {
    llvm::append_range(arrays, other.arrays);
    cleared = std::min(cleared, other.cleared);
    last = std::max(last, other.last);
    bytes += other.bytes;
  }
};
using Tenants = llvm::SmallVector<const Tenant*>;

// It only steers the cuts, so a specialized extent can count as a long one.
int64_t guessBytes(ir::SharedOp array) {
  constexpr int64_t kLong = 4096;
  constexpr int64_t kMost = int64_t{1} << 20;
  int64_t bytes = ir::bytesOf(array.getType().getElement());
  for (const mlir::Value extent : array.getExtents())
    bytes = std::min(bytes * std::clamp<int64_t>(mlir::getConstantIntValue(extent).value_or(kLong), 0, kMost), kMost);
  return bytes;
}

// The time of the barrier that saves the most, less what is in use across it and so can share with nothing further.
std::optional<int64_t> findCut(const Tenants& tenants) {
  Tenants ending = tenants;
  Tenants starting = tenants;
  std::ranges::sort(ending, {}, &Tenant::last);
  std::ranges::sort(starting, {}, &Tenant::cleared);
  int64_t all = 0;
  for (const Tenant* tenant : tenants) all += tenant->bytes;
  std::optional<int64_t> best;
  int64_t bestGain = INT64_MIN;
  int64_t before = 0;
  int64_t after = all;
  const auto* ended = ending.begin();
  for (const Tenant* tenant : starting) {
    for (; ended != ending.end() && (*ended)->last < tenant->cleared; ++ended) before += (*ended)->bytes;
    const int64_t gain = std::min(before, after) - (all - before - after);
    if (ended != ending.begin() && gain > bestGain) {
      best = tenant->cleared;
      bestGain = gain;
    }
    after -= tenant->bytes;
  }
  return best;
}

class Planner {
 public:
  explicit Planner(mlir::func::FuncOp kernel) : lifetimes_(kernel) {
    if (lifetimes_.arrays.size() < 2) return;
    Arrays all;
    llvm::append_range(all, llvm::make_first_range(lifetimes_.arrays));
    plan(kernel.front(), all, /*cleared=*/0);
    for (auto& [array, sides] : sides_)
      array->setAttr(ir::kSidesAttr, mlir::DenseI32ArrayAttr::get(kernel.getContext(), sides));
  }

 private:
  void overlay(const Arrays& one, const Arrays& other) {
    for (mlir::Operation* array : one) sides_[array].push_back(2 * overlays_);
    for (mlir::Operation* array : other) sides_[array].push_back((2 * overlays_) + 1);
    ++overlays_;
  }

  Tenant cutAtBarriers(const Tenants& tenants, int cutsLeft) {
    const std::optional<int64_t> cut = cutsLeft > 0 ? findCut(tenants) : std::nullopt;
    Tenants before;
    Tenants after;
    Tenant all;
    for (const Tenant* tenant : tenants) {
      if (cut && tenant->last < *cut) before.push_back(tenant);
      if (cut && tenant->cleared >= *cut) after.push_back(tenant);
      all.add(*tenant);
    }
    if (cut) {
      const Tenant earlier = cutAtBarriers(before, cutsLeft - 1);
      overlay(earlier.arrays, cutAtBarriers(after, cutsLeft - 1).arrays);
    }
    return all;
  }

  // Whether all threads of a block have the same value, as far as its operands alone show.
  void noteUniform(mlir::Operation* op) {
    const auto isUniform = [&](mlir::Value value) { return uniform_.contains(value); };
    if (auto branch = mlir::dyn_cast<scf::IfOp>(op); branch && isUniform(branch.getCondition())) {
      for (const mlir::OpResult result : op->getResults()) {
        const unsigned number = result.getResultNumber();
        if (isUniform(branch.thenYield().getOperand(number)) && isUniform(branch.elseYield().getOperand(number)))
          uniform_.insert(result);
      }
    } else if (mlir::isa<ir::ArgumentOp, ir::BlockIndexOp, ir::GridSizeOp, ir::OperandOp>(op) ||
               ((mlir::isa<mlir::arith::ArithDialect>(op->getDialect()) ||
                 mlir::isa<ir::ModOp, ir::SubviewOp, ir::AlignmentOp>(op)) &&
                llvm::all_of(op->getOperands(), isUniform))) {
      uniform_.insert_range(op->getResults());
    }
  }

  // Moves out the arrays that are in use only within this block. `arrays` is in the order of their first use.
  Arrays takeWithin(mlir::Block& block, llvm::MutableArrayRef<mlir::Operation*> arrays) const {
    const int64_t start = lifetimes_.ops.at(&block.front()).first;
    const int64_t end = lifetimes_.ops.at(&block.back()).last;
    Arrays within;
    for (mlir::Operation*& array : arrays) {
      const Span span = lifetimes_.arrays.lookup(array);
      if (array != nullptr && span.first >= start && span.last <= end) within.push_back(std::exchange(array, nullptr));
    }
    return within;
  }

  Tenant planBranch(scf::IfOp branch, llvm::MutableArrayRef<mlir::Operation*> startingInside, int64_t cleared) {
    // All threads reach a barrier together, so one shows that they take the same side.
    bool isUniform = uniform_.contains(branch.getCondition());
    std::array<Tenant, 2> sides;
    for (mlir::Region& region : branch->getRegions()) {
      if (region.empty()) continue;
      Arrays within = takeWithin(region.front(), startingInside);
      sides[region.getRegionNumber()] = plan(region.front(), within, cleared);
      isUniform = isUniform || !region.getOps<ir::BarrierOp>().empty();
    }
    if (isUniform && !sides[0].arrays.empty() && !sides[1].arrays.empty()) overlay(sides[0].arrays, sides[1].arrays);
    sides[0].add(sides[1]);
    return std::move(sides[0]);
  }

  // A loop counts as one op, since an array keeps its values from round to round. Its barriers part nothing.
  Tenant plan(mlir::Block& block, llvm::MutableArrayRef<mlir::Operation*> arrays, int64_t cleared) {
    std::vector<Tenant> tenants;
    for (mlir::Operation& op : block) {
      const Span span = lifetimes_.ops.at(&op);
      if (mlir::isa<ir::BarrierOp>(op)) cleared = span.first;
      const auto starting =
          arrays.take_while([&](mlir::Operation* array) { return lifetimes_.arrays.lookup(array).first <= span.last; });
      arrays = arrays.drop_front(starting.size());
      if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
        if (Tenant inside = planBranch(branch, starting, cleared); !inside.arrays.empty())
          tenants.push_back(std::move(inside));
      }
      for (mlir::Operation* array : starting) {
        if (array == nullptr) continue;
        tenants.push_back(
            {{array}, cleared, lifetimes_.arrays.lookup(array).last, guessBytes(mlir::cast<ir::SharedOp>(array))});
      }
      noteUniform(&op);
    }
    return cutAtBarriers(llvm::to_vector_of<const Tenant*>(llvm::make_pointer_range(tenants)), kMostCuts);
  }

  const Lifetimes lifetimes_;
  llvm::DenseSet<mlir::Value> uniform_;
  llvm::MapVector<mlir::Operation*, llvm::SmallVector<int32_t>> sides_;
  int32_t overlays_ = 0;
};

struct OverlayPass : KernelPass<OverlayPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OverlayPass)
  static constexpr const char* kArgument = "tenon-overlay";
  static constexpr const char* kDescription = "Mark the shared arrays that can have the same bytes";

  static void run(mlir::func::FuncOp kernel) { markOverlays(kernel); }
};

}  // namespace

void markOverlays(mlir::func::FuncOp kernel) { const Planner planner(kernel); }

bool bearsOnOverlays(mlir::Operation* op) {
  return mlir::isa<ir::BarrierOp, ir::CommitCopiesOp, ir::WaitCopiesOp>(op) || !ir::accessesOf(op).empty();
}

std::unique_ptr<mlir::Pass> createOverlayPass() { return std::make_unique<OverlayPass>(); }

llvm::ArrayRef<int32_t> sidesOf(ir::SharedOp array) {
  const auto sides = array->getAttrOfType<mlir::DenseI32ArrayAttr>(ir::kSidesAttr);
  return sides ? sides.asArrayRef() : llvm::ArrayRef<int32_t>();
}

Term SharedRoom::add(ir::SharedOp array, Term bytes) {
  const Term sixteen = terms_.constant(16);
  Term growth = terms_.make(TermOp::Mul, terms_.make(TermOp::CeilDiv, bytes, sixteen), sixteen);
  for (const int32_t side : sidesOf(array)) {
    const Term before = overlayOf(side);
    bytesOf(side) = terms_.make(TermOp::Add, bytesOf(side), growth);
    growth = terms_.make(TermOp::Sub, overlayOf(side), before);
  }
  return growth;
}

Term SharedRoom::overlayOf(int32_t side) { return terms_.make(TermOp::Max, bytesOf(side & ~1), bytesOf(side | 1)); }

}  // namespace tenon
