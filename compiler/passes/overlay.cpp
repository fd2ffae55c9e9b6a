// Finds the shared arrays that are never in use together: a barrier lies between them, or they belong to the two sides
// of a branch that a block takes as a whole. It ignores their sizes, so the contract and each specialization agree.
#include "compiler/passes/overlay.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

#include "compiler/passes/kernel_pass.h"

namespace tenon {
namespace {

namespace scf = mlir::scf;

// Cuts within cuts of one block. Even ones halve the arrays, so few kernels come near it.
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
      if (mlir::isa<ir::WgmmaOp>(op) || (copy && copy.getBulk())) pinned_.insert(root);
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

// Arrays that are placed as one, and the first and last stretch between a block's barriers in which they are in use.
struct Tenant {
  Arrays arrays;
  Span stretches;
};
using Tenants = llvm::SmallVector<const Tenant*>;

// The barrier before this stretch parts the tenants best: the fewest are in use across it, and then the sides are even.
std::optional<int64_t> findCut(const Tenants& tenants) {
  std::vector<int64_t> firsts;
  std::vector<int64_t> lasts;
  for (const Tenant* tenant : tenants) {
    firsts.push_back(tenant->stretches.first);
    lasts.push_back(tenant->stretches.last);
  }
  llvm::sort(firsts);
  llvm::sort(lasts);
  std::optional<int64_t> best;
  std::pair<int64_t, int64_t> bestParted;
  for (const int64_t cut : firsts) {
    const int64_t before = llvm::lower_bound(lasts, cut) - lasts.begin();
    const int64_t after = firsts.end() - llvm::lower_bound(firsts, cut);
    const std::pair parted(before + after, std::min(before, after));
    if (before == 0 || parted <= bestParted) continue;
    best = cut;
    bestParted = parted;
  }
  return best;
}

class Planner {
 public:
  explicit Planner(mlir::func::FuncOp kernel) : lifetimes_(kernel) {
    Arrays all;
    llvm::append_range(all, llvm::make_first_range(lifetimes_.arrays));
    plan(kernel.front(), all);
    for (auto& [array, sides] : sides_)
      array->setAttr(ir::kSidesAttr, mlir::DenseI32ArrayAttr::get(kernel.getContext(), sides));
  }

 private:
  void overlay(const Arrays& one, const Arrays& other) {
    for (mlir::Operation* array : one) sides_[array].push_back(2 * overlays_);
    for (mlir::Operation* array : other) sides_[array].push_back((2 * overlays_) + 1);
    ++overlays_;
  }

  Arrays cutAtBarriers(const Tenants& tenants, int cutsLeft) {
    const std::optional<int64_t> cut = cutsLeft > 0 ? findCut(tenants) : std::nullopt;
    Tenants before;
    Tenants after;
    Arrays all;
    for (const Tenant* tenant : tenants) {
      if (cut && tenant->stretches.last < *cut) before.push_back(tenant);
      if (cut && tenant->stretches.first >= *cut) after.push_back(tenant);
      llvm::append_range(all, tenant->arrays);
    }
    if (cut) {
      const Arrays earlier = cutAtBarriers(before, cutsLeft - 1);
      overlay(earlier, cutAtBarriers(after, cutsLeft - 1));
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
    } else if (mlir::isa<ir::ArgumentOp, ir::BlockIndexOp, ir::GridSizeOp>(op) ||
               (mlir::isa<mlir::arith::ArithDialect>(op->getDialect()) && llvm::all_of(op->getOperands(), isUniform))) {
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

  Arrays planBranch(scf::IfOp branch, llvm::MutableArrayRef<mlir::Operation*> startingInside) {
    // All threads reach a barrier together, so one shows that they take the same side.
    bool isUniform = uniform_.contains(branch.getCondition());
    std::array<Arrays, 2> sides;
    for (mlir::Region& region : branch->getRegions()) {
      if (region.empty()) continue;
      Arrays& side = sides[region.getRegionNumber()];
      side = takeWithin(region.front(), startingInside);
      plan(region.front(), side);
      isUniform = isUniform || !region.getOps<ir::BarrierOp>().empty();
    }
    if (isUniform && !sides[0].empty() && !sides[1].empty()) overlay(sides[0], sides[1]);
    llvm::append_range(sides[0], sides[1]);
    return sides[0];
  }

  // A loop counts as one op: an array keeps its values from round to round.
  void plan(mlir::Block& block, const Arrays& own) {
    Arrays arrays = own;
    std::vector<int64_t> barriers;
    for (const ir::BarrierOp barrier : block.getOps<ir::BarrierOp>())
      barriers.push_back(lifetimes_.ops.at(barrier).first);
    const auto stretchesOf = [&](Span span) {
      return Span{llvm::lower_bound(barriers, span.first) - barriers.begin(),
                  llvm::lower_bound(barriers, span.last) - barriers.begin()};
    };
    std::vector<Tenant> tenants;
    llvm::MutableArrayRef<mlir::Operation*> rest(arrays.data(), arrays.size());
    for (mlir::Operation& op : block) {
      const Span span = lifetimes_.ops.at(&op);
      const auto starting =
          rest.take_while([&](mlir::Operation* array) { return lifetimes_.arrays.lookup(array).first <= span.last; });
      rest = rest.drop_front(starting.size());
      if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
        if (Arrays inside = planBranch(branch, starting); !inside.empty())
          tenants.push_back({std::move(inside), stretchesOf(span)});
      }
      for (mlir::Operation* array : starting) {
        if (array != nullptr) tenants.push_back({{array}, stretchesOf(lifetimes_.arrays.lookup(array))});
      }
      noteUniform(&op);
    }
    cutAtBarriers(llvm::to_vector_of<const Tenant*>(llvm::make_pointer_range(tenants)), kMostCuts);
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
