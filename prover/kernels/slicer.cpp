// Each function is sliced by itself, once for each set of its results that a caller needs, so a digest takes no
// inlining.
#include "prover/kernels/slicer.h"

#include <mlir/IR/IRMapping.h>

#include "compiler/frontend/series.h"
#include "compiler/passes/overlay.h"
#include "dialect/queries.h"
#include "prover/kernels/effects.h"

namespace tenon::prover {
namespace {

namespace func = mlir::func;
namespace scf = mlir::scf;
using Purpose = Slicer::Purpose;

// After this many, a series is begun anew to free its memory.
constexpr int64_t kMostSteps = 20 * kMaxOps;

struct Slice {
  func::FuncOp function;
  llvm::SmallVector<mlir::Value> returned;  // those that the caller needs
  llvm::DenseSet<mlir::Value> needed;
  llvm::DenseMap<mlir::Operation*, const Slice*> kept;  // a call with its callee's slice
  Digest digest{};

  mlir::Block& body() const { return func::FuncOp(function).front(); }
  llvm::SmallVector<mlir::Value> neededOf(mlir::ValueRange values) const { return pick(values, values); }
  // Each of `values` whose counterpart is needed.
  llvm::SmallVector<mlir::Value> pick(mlir::ValueRange values, mlir::ValueRange counterparts) const {
    llvm::SmallVector<mlir::Value> picked;
    for (const auto& [value, counterpart] : llvm::zip_equal(values, counterparts)) {
      if (needed.contains(counterpart)) picked.push_back(value);
    }
    return picked;
  }
};

// An element or a vector: no op faults on its value, so it matters only through the results that it gives.
bool isPayload(mlir::Value value) {
  const mlir::Type type = value.getType();
  return mlir::isa<mlir::VectorType, mlir::FloatType>(type) || type.isInteger(8) || type.isInteger(16) ||
         type.isInteger(32);
}

// A counterexample names every argument, and a thread's index is an error before the launch.
bool alwaysStays(mlir::Operation& op) {
  return mlir::isa<ir::ArgumentOp, ir::ThreadOp, ir::BlockIndexOp, ir::GridSizeOp>(op) ||
         (!mlir::isMemoryEffectFree(&op) && !mlir::isa<ir::PrintOp>(op));
}

bool addsToContract(mlir::Operation& op) {
  if (auto predicate = mlir::dyn_cast<ir::RequireOp>(op)) return predicate.getOwner().has_value();
  if (auto copy = mlir::dyn_cast<ir::CopyAsyncOp>(op)) return copy.getBulk();
  return mlir::isa<ir::LaunchOp, ir::SharedOp, ir::WgmmaOp, ir::TileProductOp>(op);
}

// What a region gives to its op, or a call to its callee, or a loop to its first round, as far as that is needed.
llvm::SmallVector<mlir::Value> yieldsOf(const Slice& slice, mlir::Block& block) {
  return slice.pick(block.getTerminator()->getOperands(), block.getParentOp()->getResults());
}
llvm::SmallVector<mlir::Value> inputsOf(const Slice& callee, mlir::Operation& call) {
  return callee.pick(call.getOperands(), callee.body().getArguments());
}
llvm::SmallVector<mlir::Value> inputsOf(const Slice& slice, scf::ForOp loop) {
  return slice.pick(loop.getInitArgs(), loop.getResults());
}

// Walks a function backwards, and marks what stays.
class Marker {
 public:
  using SliceCallee = llvm::function_ref<const Slice&(func::CallOp call, const std::vector<bool>& isNeeded)>;

  Marker(Slice& slice, Purpose purpose, SliceCallee sliceCallee)
      : slice_(slice), purpose_(purpose), sliceCallee_(sliceCallee) {}

  void run() {
    need(slice_.returned);
    mark(slice_.body());
  }

 private:
  void need(mlir::ValueRange values) { slice_.needed.insert(values.begin(), values.end()); }
  bool isNeeded(mlir::Value value) const { return slice_.needed.contains(value); }
  bool givesAny(mlir::Operation& op) const {
    return llvm::any_of(op.getResults(), [&](mlir::Value result) { return isNeeded(result); });
  }

  // Each of these gives whether anything stays.
  bool mark(mlir::Block& block) {
    bool stays = false;
    for (mlir::Operation& op : llvm::reverse(block.without_terminator())) stays |= mark(op);
    return stays;
  }

  bool mark(mlir::Operation& op) {
    if (auto call = mlir::dyn_cast<func::CallOp>(op)) return markCall(call);
    expectModelled(op);
    if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      if (!markLoop(loop)) return false;
    } else if (auto branch = mlir::dyn_cast<scf::IfOp>(op)) {
      if (!markBranch(branch)) return false;
    } else if (givesAny(op)) {
      need(op.getOperands());
    } else if (purpose_ == Purpose::Proof ? alwaysStays(op) : addsToContract(op)) {
      for (const mlir::Value operand : op.getOperands()) {
        if (!isPayload(operand) || mlir::isa<ir::PublishOp>(op)) need(operand);
      }
    } else if (bearsOnOverlays(&op)) {
      for (const ir::ViewAccess& access : ir::accessesOf(&op)) need(access.view);
    } else {
      return false;
    }
    slice_.kept[&op] = nullptr;
    return true;
  }

  bool markCall(func::CallOp call) {
    std::vector<bool> results;
    for (const mlir::Value result : call.getResults()) results.push_back(isNeeded(result));
    const Slice& callee = sliceCallee_(call, results);
    if (callee.kept.empty() && callee.returned.empty()) return false;
    need(inputsOf(callee, *call));
    slice_.kept[call] = &callee;
    return true;
  }

  bool markBranch(scf::IfOp branch) {
    bool stays = givesAny(*branch);
    for (mlir::Block* side : {branch.thenBlock(), branch.elseBlock()}) {
      need(yieldsOf(slice_, *side));
      stays |= mark(*side);
    }
    if (stays) need(branch.getCondition());
    return stays;
  }

  // A proof needs every loop, since its own variable can overflow. A carried value counts as needed by its result.
  bool markLoop(scf::ForOp loop) {
    bool stays = purpose_ == Purpose::Proof || givesAny(*loop);
    for (size_t carried = SIZE_MAX;;) {
      need(slice_.pick(loop.getResults(), loop.getRegionIterArgs()));
      const llvm::SmallVector<mlir::Value> yields = yieldsOf(slice_, *loop.getBody());
      if (std::exchange(carried, yields.size()) == yields.size()) break;
      need(yields);
      stays |= mark(*loop.getBody());
    }
    if (!stays) return false;
    need(inputsOf(slice_, loop));
    need({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    return true;
  }

  Slice& slice_;
  Purpose purpose_;
  SliceCallee sliceCallee_;
};

// The digests of the names, types and attributes of one context.
class Spellings {
 public:
  template <class Handle>
  Digest of(Handle handle) {
    const auto [entry, isNew] = digests_.try_emplace(handle.getAsOpaquePointer());
    if (isNew) entry->second = spell(handle);
    return entry->second;
  }

 private:
  template <class Handle>
  static Digest printed(Handle handle) {
    std::string text;
    llvm::raw_string_ostream(text) << handle;
    return Hasher("printed").add(text).finish();
  }

  static Digest spell(mlir::OperationName name) { return printed(name); }

  static Digest spell(mlir::Type type) {
    auto view = mlir::dyn_cast<ir::ViewType>(type);
    return view ? Hasher("view").add(ir::bytesOf(view.getElement())).add(view.getRank()).finish() : printed(type);
  }

  static Digest spell(mlir::Attribute attribute) {
    auto predicate = mlir::dyn_cast<ir::PredicateAttr>(attribute);
    if (!predicate) return printed(attribute);
    Hasher hasher("predicate");
    hasher.add(predicate.getText()).add(std::ssize(predicate.getVariables()));
    for (const mlir::StringAttr variable : predicate.getVariables()) hasher.add(variable.getValue());
    for (const TermNode& node : predicate.getFormula())
      hasher.add(static_cast<int>(node.op)).add(node.a).add(node.b).add(node.c).add(node.value);
    return hasher.add(printed(predicate.getConstants())).finish();
  }

  llvm::DenseMap<const void*, Digest> digests_;
};

// Hashes all that Copier builds.
class Digester {
 public:
  Digester(const Slice& slice, Purpose purpose, Spellings& spellings)
      : slice_(slice), purpose_(purpose), spellings_(spellings) {}

  Digest run() {
    addAttributes(llvm::to_vector(slice_.function->getDiscardableAttrs()));
    define(slice_.neededOf(slice_.body().getArguments()));
    add(slice_.body(), slice_.returned);
    return hasher_.finish();
  }

 private:
  void addAttributes(llvm::ArrayRef<mlir::NamedAttribute> attributes) {
    hasher_.add(std::ssize(attributes));
    for (const mlir::NamedAttribute& each : attributes) {
      hasher_.add(each.getName().getValue());
      if (each.getName() != ir::kInstanceAttr) hasher_.add(spellings_.of(each.getValue()));
    }
  }

  void addShape(mlir::Value payload) {
    auto vector = mlir::dyn_cast<mlir::VectorType>(payload.getType());
    hasher_.add(-ir::bytesOf(payload.getType())).add(vector ? vector.getNumElements() : 0);
  }

  bool isUnread(mlir::Value value) const { return isPayload(value) && !slice_.needed.contains(value); }

  void define(mlir::ValueRange values) {
    hasher_.add(static_cast<int64_t>(values.size()));
    for (const mlir::Value value : values) {
      numbers_.try_emplace(value, numbers_.size());
      isUnread(value) ? addShape(value) : void(hasher_.add(0).add(spellings_.of(value.getType())));
    }
  }

  void use(mlir::ValueRange values) {
    hasher_.add(static_cast<int64_t>(values.size()));
    for (const mlir::Value value : values)
      isUnread(value) ? addShape(value) : void(hasher_.add(slice_.needed.contains(value) ? numbers_.at(value) : -1));
  }

  void add(mlir::Block& block, mlir::ValueRange yields) {
    for (mlir::Operation& op : block) {
      const auto kept = slice_.kept.find(&op);
      if (kept != slice_.kept.end()) add(op, kept->second);
    }
    hasher_.add(spellings_.of(block.getTerminator()->getName()));
    use(yields);
  }

  void add(mlir::Operation& op, const Slice* callee) {
    hasher_.add(spellings_.of(op.getName()));
    if (purpose_ == Purpose::Contract && (callee != nullptr || addsToContract(op)))
      hasher_.add(spellings_.of<mlir::Attribute>(op.getLoc()));
    if (callee != nullptr) {
      hasher_.add(callee->digest);
      use(inputsOf(*callee, op));
    } else if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      use({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      use(inputsOf(slice_, loop));
      define(loop.getInductionVar());
      define(slice_.pick(loop.getRegionIterArgs(), loop.getResults()));
    } else {
      use(op.getOperands());
    }
    if (callee == nullptr) {
      mlir::NamedAttrList attributes(op.getRawDictionaryAttrs());
      op.getName().populateInherentAttrs(&op, attributes);
      addAttributes(attributes.getAttrs());
    }
    for (mlir::Region& region : op.getRegions()) add(region.front(), yieldsOf(slice_, region.front()));
    callee != nullptr || op.getNumRegions() > 0 ? define(slice_.neededOf(op.getResults())) : define(op.getResults());
  }

  const Slice& slice_;
  Purpose purpose_;
  Spellings& spellings_;
  Hasher hasher_{"slice"};
  llvm::DenseMap<mlir::Value, int64_t> numbers_;
};

// Copies what stays of one function, where it is called.
class Copier {
 public:
  Copier(const Slice& slice, mlir::OpBuilder& ops, mlir::LocationAttr call) : slice_(slice), ops_(ops), call_(call) {}

  llvm::SmallVector<mlir::Value> run(mlir::ValueRange inputs) {
    copies_.map(slice_.neededOf(slice_.body().getArguments()), inputs);
    copy(slice_.body());
    return copiesOf(slice_.returned);
  }

 private:
  llvm::SmallVector<mlir::Value> copiesOf(mlir::ValueRange values) const {
    return llvm::map_to_vector(values, [&](mlir::Value value) { return copies_.lookup(value); });
  }

  void copy(mlir::Block& block) {
    for (mlir::Operation& op : block) {
      const auto kept = slice_.kept.find(&op);
      if (kept == slice_.kept.end()) continue;
      const mlir::Location location = call_ ? mlir::CallSiteLoc::get(op.getLoc(), call_) : op.getLoc();
      if (const Slice* callee = kept->second) {
        const auto results = Copier(*callee, ops_, location).run(copiesOf(inputsOf(*callee, op)));
        copies_.map(slice_.neededOf(op.getResults()), results);
      } else if (op.getNumRegions() > 0) {
        copies_.map(slice_.neededOf(op.getResults()), copyControl(op, location)->getResults());
      } else {
        copyPlain(op, location);
      }
    }
  }

  void copyRegion(mlir::Block& from, mlir::Block& to, mlir::Location location) {
    const mlir::OpBuilder::InsertionGuard guard(ops_);
    ops_.setInsertionPointToEnd(&to);
    copy(from);
    scf::YieldOp::create(ops_, location, copiesOf(yieldsOf(slice_, from)));
  }

  mlir::Operation* copyControl(mlir::Operation& op, mlir::Location location) {
    if (auto loop = mlir::dyn_cast<scf::ForOp>(op)) {
      const auto bounds = copiesOf({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      auto copy = scf::ForOp::create(ops_, location, bounds[0], bounds[1], bounds[2], copiesOf(inputsOf(slice_, loop)),
                                     [](auto&&...) {});
      copies_.map(loop.getInductionVar(), copy.getInductionVar());
      copies_.map(slice_.pick(loop.getRegionIterArgs(), loop.getResults()), copy.getRegionIterArgs());
      copyRegion(*loop.getBody(), *copy.getBody(), location);
      return copy;
    }
    auto branch = mlir::cast<scf::IfOp>(op);
    const llvm::SmallVector<mlir::Value> results = slice_.neededOf(op.getResults());
    auto copy = scf::IfOp::create(ops_, location, mlir::TypeRange(mlir::ValueRange(results)),
                                  copies_.lookup(branch.getCondition()), /*addThenBlock=*/true, /*addElseBlock=*/true);
    copyRegion(*branch.thenBlock(), *copy.thenBlock(), location);
    copyRegion(*branch.elseBlock(), *copy.elseBlock(), location);
    return copy;
  }

  // An operand that is not needed comes from nowhere.
  void copyPlain(mlir::Operation& op, mlir::Location location) {
    for (const mlir::Value operand : op.getOperands()) {
      if (slice_.needed.contains(operand)) continue;
      auto unknown = mlir::UnrealizedConversionCastOp::create(ops_, location, operand.getType(), mlir::ValueRange());
      copies_.map(operand, unknown.getResult(0));
    }
    ops_.clone(op, copies_)->setLoc(location);
  }

  const Slice& slice_;
  mlir::OpBuilder& ops_;
  mlir::LocationAttr call_;
  mlir::IRMapping copies_;
};

}  // namespace

class Slicer::State {
 public:
  State(const Program& program, Purpose purpose) : series_(withDialects(context_), program), purpose_(purpose) {}

  bool isFull() const { return series_.steps() > kMostSteps; }

  Digest take(const Instance& instance) {
    kernel_ = Slice();
    kernel_.function = series_.elaborate(instance);
    fill(kernel_);
    return kernel_.digest;
  }

  mlir::OwningOpRef<func::FuncOp> build() {
    mlir::OwningOpRef<func::FuncOp> copy = kernel_.function.cloneWithoutRegions();
    mlir::OpBuilder ops = mlir::OpBuilder::atBlockEnd(copy->addEntryBlock());
    Copier(kernel_, ops, nullptr).run({});
    func::ReturnOp::create(ops, copy->getLoc());
    markOverlays(*copy);
    return copy;
  }

 private:
  static mlir::MLIRContext& withDialects(mlir::MLIRContext& context) {
    context.loadAllAvailableDialects();
    return context;
  }

  void fill(Slice& slice) {
    Marker(slice, purpose_, [this](func::CallOp call, const std::vector<bool>& isNeeded) -> const Slice& {
      Slice& callee = motifs_[{call.getCalleeAttr().getAsOpaquePointer(), isNeeded}];
      if (callee.function) return callee;
      callee.function = series_.calleeOf(call);
      for (const auto& [value, wanted] : llvm::zip_equal(callee.body().getTerminator()->getOperands(), isNeeded)) {
        if (wanted) callee.returned.push_back(value);
      }
      fill(callee);
      return callee;
    }).run();
    slice.digest = Digester(slice, purpose_, spellings_).run();
  }

  mlir::MLIRContext context_{ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED};
  Series series_;
  Purpose purpose_;
  Spellings spellings_;
  std::map<std::pair<const void*, std::vector<bool>>, Slice> motifs_;  // by symbol, and by the results that are needed
  Slice kernel_;
};

Slicer::Slicer(const Program& program, Purpose purpose) : program_(program), purpose_(purpose) {}
Slicer::~Slicer() = default;

Digest Slicer::take(const Instance& instance) {
  // An error is worded by a series of its own, since what came before may shorten its notes.
  if (std::unique_ptr<State> state = std::move(state_); state && !state->isFull()) {
    try {
      const Digest digest = state->take(instance);
      state_ = std::move(state);
      return digest;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it comes again below
    }
  }
  auto state = std::make_unique<State>(program_, purpose_);
  const Digest digest = state->take(instance);
  state_ = std::move(state);
  return digest;
}

mlir::OwningOpRef<mlir::func::FuncOp> Slicer::build() { return state_->build(); }

}  // namespace tenon::prover
