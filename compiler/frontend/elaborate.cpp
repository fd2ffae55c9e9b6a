// The front end's entry points.
#include "compiler/frontend/elaborate.h"

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"
#include "compiler/frontend/series.h"

namespace tenon {

using frontend::Elaborator;
using frontend::Unit;

namespace {

template <class Job>
void inInstance(const Instance& instance, const Location& location, Job job) {
  try {
    job();
  } catch (Error& error) {
    if (!instance.types.empty() || !instance.tuning.empty()) {
      error.diagnostic().notes.push_back({location, "in " + instance.spelling()});
    }
    throw;
  }
}

// The type whose codec holds the entry `q4_0.value`; null for an entry without a dot.
const frontend::Type* selfOf(Unit& unit, const std::string& entry) {
  const size_t dot = entry.find('.');
  return dot == std::string::npos ? nullptr : Elaborator(unit, nullptr).typeNamed(entry.substr(0, dot));
}

void addKernel(Unit& unit, const Instance& instance, bool withBody) {
  const ast::Function& entry = unit.program.entry(instance.kernel);
  inInstance(instance, entry.location,
             [&] { Elaborator(unit, selfOf(unit, instance.kernel)).kernel(entry, instance, withBody); });
}

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> elaborate(mlir::MLIRContext& context, const Program& program,
                                            const Instance& instance, bool withBody) {
  Unit unit(context, program);
  addKernel(unit, instance, withBody);
  return std::move(unit.module);
}

mlir::OwningOpRef<mlir::ModuleOp> elaborate(mlir::MLIRContext& context, const Program& program, const ast::Op& op,
                                            const TypeNames& types, ReferencePart part) {
  Unit unit(context, program);
  inInstance({op.name, types}, op.location,
             [&] { Elaborator(unit, nullptr, frontend::Mode::Reference).reference(op, types, part); });
  return std::move(unit.module);
}

Series::Series(mlir::MLIRContext& context, const Program& program) : unit_(std::make_unique<Unit>(context, program)) {}
Series::~Series() = default;

mlir::func::FuncOp Series::elaborate(const Instance& instance) {
  if (kernel_) std::exchange(kernel_, {}).erase();
  unit_->callers.clear();
  addKernel(*unit_, instance, /*withBody=*/true);
  steps_ += std::exchange(unit_->steps, 0);
  return kernel_ = mlir::cast<mlir::func::FuncOp>(unit_->module->getBody()->back());
}

mlir::func::FuncOp Series::calleeOf(mlir::func::CallOp call) const {
  return unit_->motifs.at(call.getCallee().str()).function;
}

void checkMotif(mlir::MLIRContext& context, const Program& program, const std::string& name) {
  const ast::Function& motif = program.entry(name);
  const Signature generics{name, motif.location, typeParametersOf(program, motif)};
  if (motif.isOpen()) return;
  for (const TypeNames& types : generics.listTypes()) {
    Unit unit(context, program);
    const frontend::Mode mode = motif.isForReferences ? frontend::Mode::Reference : frontend::Mode::Kernel;
    inInstance({name, types}, motif.location,
               [&] { Elaborator(unit, selfOf(unit, name), mode).checkMotif(motif, types); });
  }
}

void checkConstant(mlir::MLIRContext& context, const Program& program, const std::string& name,
                   const Location& location) {
  Unit unit(context, program);
  const std::string last = name.substr(name.find('.') + 1);
  Elaborator elaborator(unit, selfOf(unit, name));
  const Expr use{.kind = Expr::Kind::Name, .location = location, .text = last};
  // A list that is too long for registers can only be a table.
  const auto* constant = program.find<ast::Constant>(name);
  if (constant != nullptr && constant->value.kind == Expr::Kind::List &&
      constant->value.operands.size() > frontend::kMaxRegisters) {
    elaborator.tableNamed(use);
  } else {
    elaborator.eval(use);
  }
}

PredicateScope scopeOf(mlir::MLIRContext& context, const Program& program, const Instance& instance) {
  struct State {
    State(mlir::MLIRContext& context, const Program& program, const std::string& entry)
        : unit(context, program), elaborator(unit, selfOf(unit, entry)) {}
    Unit unit;
    Elaborator elaborator;
  };
  const auto state = std::make_shared<State>(context, program, instance.kernel);
  state->elaborator.bind(instance);
  if (const auto* entry = program.find<ast::Function>(instance.kernel)) state->elaborator.declareRequest(*entry);
  const PredicateScope scope = state->elaborator.predicateScope();
  return {[state, scope](const Expr& name) { return scope.findContract(name); },
          [state, scope](const Expr& expr) { return scope.findConstant(expr); },
          [state, scope](const Expr& name) { return scope.declares(name); }};
}

}  // namespace tenon
