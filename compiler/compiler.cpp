// Runs the front end and the passes, and keeps the inlined IR of recent instances.
#include "compiler/compiler.h"

#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>

#include "compiler/check.h"
#include "compiler/frontend/elaborate.h"
#include "compiler/frontend/entry.h"
#include "compiler/passes/describe.h"
#include "compiler/passes/passes.h"
#include "dialect/queries.h"

namespace tenon {
namespace {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

// An instance takes megabytes, and a sweep reads the contracts of a thousand.
constexpr size_t kKeptInstances = 64;

// The front end builds valid IR and the passes keep it so; tenon-opt verifies that, and a JIT does not pay for it.
void runPasses(mlir::ModuleOp module, const std::function<void(mlir::OpPassManager&)>& add) {
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
  add(passes);
  Diagnostic failure;
  const mlir::ScopedDiagnosticHandler handler(module.getContext(), [&](mlir::Diagnostic& diagnostic) {
    failure = ir::diagnose(Rule::ContractMismatch, diagnostic.getLocation(), diagnostic.str());
  });
  if (mlir::failed(passes.run(module))) throw Error(failure);
}

// The type that `name` stands for in an entry: a codec's own name means the entry's type, and a constant may rename
// one.
std::string typeBehind(const Program& program, const std::string& entry, const Parameter& parameter) {
  const ast::Codec* codec = program.codecOfEntry(entry);
  if (codec != nullptr && codec->self == parameter.type) return entry.substr(0, entry.find('.'));
  if (codec != nullptr && codec->base == parameter.type) return program.baseOf(entry.substr(0, entry.find('.')));
  std::string name = program.fullName(parameter.type, parameter.location);
  for (int depth = 0; depth < kMaxNesting; ++depth) {
    const auto* constant = program.find<ast::Constant>(name);
    if (constant == nullptr || !constant->value.isName()) break;
    name = program.fullName(constant->value.text, constant->value.location);
  }
  return name;
}

}  // namespace

struct SpecializedKernel::State {
  Module module;
  int arch;
  mlir::ModuleOp view = *module;

  mlir::func::FuncOp kernel() const { return ir::kernelOf(*module); }
};

SpecializedKernel::SpecializedKernel(std::unique_ptr<State> state) : state_(std::move(state)) {}
SpecializedKernel::SpecializedKernel(SpecializedKernel&&) noexcept = default;
SpecializedKernel::~SpecializedKernel() = default;

const mlir::ModuleOp& SpecializedKernel::module() const { return state_->view; }

std::string SpecializedKernel::printMlir() const {
  std::string text;
  llvm::raw_string_ostream(text) << state_->view << "\n";
  return text;
}

CudaSource SpecializedKernel::emitCuda(bool isBatched) const {
  return tenon::emitCuda(module(), state_->arch, isBatched);
}

std::vector<std::string> SpecializedKernel::parameters() const {
  std::vector<std::string> names;
  for (mlir::Operation* op : ir::parametersOf(state_->kernel())) {
    auto operand = mlir::dyn_cast<ir::OperandOp>(op);
    names.emplace_back(operand ? operand.getName() : mlir::cast<ir::ArgumentOp>(op).getName());
  }
  return names;
}

int SpecializedKernel::threads() const { return static_cast<int>(ir::threadsOf(state_->kernel())); }

int SpecializedKernel::sharedBytes() const { return static_cast<int>(ir::sharedBytesOf(state_->kernel())); }

struct Compiler::State {
  State() { context.loadAllAvailableDialects(); }

  Module build(const Program& program, const Instance& instance) {
    Module module = elaborate(context, program, instance);
    runPasses(*module, addInlinePipeline);
    return module;
  }

  mlir::ModuleOp inlined(const Program& program, const Instance& instance) {
    if (instances.size() >= kKeptInstances && !instances.contains(instance.spelling())) instances.clear();
    Module& module = instances[instance.spelling()];
    if (!module) module = build(program, instance);
    return *module;
  }

  mlir::MLIRContext context{ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED};
  std::map<std::string, Module> instances;
};

Compiler::Compiler(const Program& program) : program_(program), state_(std::make_unique<State>()) {}
Compiler::~Compiler() = default;

Signature Compiler::signatureOf(const std::string& kernel, const Values& constants) {
  Signature signature = tenon::signatureOf(program_, program_.entry(kernel), constants);
  signature.name = kernel;
  for (Parameter& parameter : signature.parameters) {
    if (signature.findTypeParameter(parameter.type) == nullptr)
      parameter.type = typeBehind(program_, kernel, parameter);
  }
  return signature;
}

KernelContract Compiler::contractOf(const Instance& instance) {
  return describeKernel(ir::kernelOf(state_->inlined(program_, instance)));
}

KernelContract Compiler::headerOf(const Instance& instance) {
  const Module module = elaborate(state_->context, program_, instance, /*withBody=*/false);
  // A grid or a block may call a motif.
  runPasses(*module, addInlinePipeline);
  return describeKernel(ir::kernelOf(*module));
}

PredicateScope Compiler::scopeOf(const Instance& instance) {
  return tenon::scopeOf(state_->context, program_, instance);
}

SpecializedKernel Compiler::specialize(const Instance& instance, const Values& constants) {
  Module module = state_->inlined(program_, instance).clone();
  Values all = constants;
  all.try_emplace(kMultiprocessors, kUsualMultiprocessors);
  runPasses(*module, [&](mlir::OpPassManager& passes) { addSpecializePipeline(passes, all); });
  const std::string bound =
      join(constants, ", ", [](const auto& entry) { return concat(entry.first, "=", entry.second); });
  ir::kernelOf(*module)->setAttr(ir::kInstanceAttr,
                                 mlir::StringAttr::get(&state_->context, instance.spelling() + " for " + bound));
  return SpecializedKernel(
      std::make_unique<SpecializedKernel::State>(std::move(module), static_cast<int>(constants.at("arch"))));
}

SpecializedKernel Compiler::reference(const ast::Op& op, const TypeNames& types, ReferencePart part) {
  Module module = elaborate(state_->context, program_, op, types, part);
  runPasses(*module, addInlinePipeline);
  // No dispatcher has checked the predicates of contracts, so they become rules like the language's own.
  module->walk([&](ir::RequireOp require) {
    if (!require.getOwner()) return;
    const ir::PredicateAttr predicate = require.getPredicate();
    const std::string text = concat(require.getOwnerAttr().str(), " requires ", predicate.getText().str());
    require.setPredicateAttr(ir::PredicateAttr::get(&state_->context, text, predicate.getVariables(),
                                                    predicate.getFormula(), predicate.getConstants()));
    require.removeOwnerAttr();
  });
  runPasses(*module, [](mlir::OpPassManager& passes) { passes.addPass(createLowerIntsPass()); });
  return SpecializedKernel(std::make_unique<SpecializedKernel::State>(std::move(module), 0));
}

std::vector<Diagnostic> Compiler::check(const std::string& path, bool withKernels) {
  return checkFile(state_->context, program_, path, [&](const Instance& instance) {
    if (withKernels) describeKernel(ir::kernelOf(*state_->build(program_, instance)));
  });
}

}  // namespace tenon
