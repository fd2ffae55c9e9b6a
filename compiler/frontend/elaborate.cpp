// The front end's entry points.
#include "compiler/frontend/elaborate.h"

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"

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

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> elaborate(mlir::MLIRContext& context, const Program& program,
                                            const Instance& instance, bool withBody) {
  Unit unit(context, program);
  const ast::Function& entry = program.entry(instance.kernel);
  inInstance(instance, entry.location,
             [&] { Elaborator(unit, selfOf(unit, instance.kernel)).kernel(entry, instance, withBody); });
  return std::move(unit.module);
}

void checkMotif(mlir::MLIRContext& context, const Program& program, const std::string& name) {
  const ast::Function& motif = program.entry(name);
  const Signature generics{name, motif.location, typeParametersOf(program, motif)};
  if (llvm::any_of(motif.parameters, std::mem_fn(&ast::Field::isConstant))) return;
  for (const TypeNames& types : generics.listTypes()) {
    Unit unit(context, program);
    inInstance({name, types}, motif.location, [&] { Elaborator(unit, selfOf(unit, name)).checkMotif(motif, types); });
  }
}

void checkConstant(mlir::MLIRContext& context, const Program& program, const std::string& name,
                   const Location& location) {
  Unit unit(context, program);
  const std::string last = name.substr(name.find('.') + 1);
  Elaborator(unit, selfOf(unit, name)).eval({.kind = Expr::Kind::Name, .location = location, .text = last});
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
  const PredicateScope scope = state->elaborator.predicateScope();
  return {[state, scope](const std::string& name) { return scope.findContract(name); },
          [state, scope](const Expr& expr) { return scope.findConstant(expr); }};
}

}  // namespace tenon
