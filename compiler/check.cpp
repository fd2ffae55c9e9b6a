// Checks each declaration of a file in each of its instances, used or not.
#include "compiler/check.h"

#include <algorithm>

#include <mlir/IR/BuiltinOps.h>

#include "compiler/frontend/entry.h"
#include "compiler/frontend/op.h"
#include "contracts/device.h"

namespace tenon {
namespace {

constexpr size_t kMaxInstances = 65536;
// One mistake can fail thousands of declarations, each after as much work as the limits allow.
constexpr int kMostFailures = 32;

class Checker {
 public:
  Checker(mlir::MLIRContext& context, const Program& program, const std::function<void(const Instance&)>& checkKernel)
      : context_(context), program_(program), checkKernel_(checkKernel) {}

  template <class Declaration>
  void attempt(const Declaration& declaration, const std::string& prefix = {}) {
    if (failures_ == kMostFailures) return;
    try {
      std::visit([&](const auto& each) { check(each, prefix + each.name); }, declaration);
    } catch (const Error& error) {
      // A motif's error shows again in each of its callers.
      if (std::ranges::count(found, error.diagnostic().location, &Diagnostic::location) == 0)
        found.push_back(error.diagnostic());
      if (++failures_ == kMostFailures) {
        found.back().notes.push_back(
            {ast::locationOf(declaration),
             concat(kMostFailures, " declarations have failed; those after this one are not checked")});
      }
    }
  }

  std::vector<Diagnostic> found;

 private:
  void check(const ast::Use&, const std::string&) {}
  void check(const ast::TypeSet& set, const std::string&) { program_.expand(set.members); }
  void check(const ast::Constant& each, const std::string& name) {
    checkConstant(context_, program_, name, each.location);
  }
  void check(const ast::Struct& each, const std::string& name) {
    if (each.typeParameters.empty()) checkConstant(context_, program_, name, each.location);
  }

  void check(const NamedContract& contract, const std::string&) {
    PredicateScope scope = scopeOf(context_, program_, {});
    // A parameter may stand for a type, which only a use can tell.
    scope.findConstant = [inner = scope.findConstant](const Expr& expr) { return expr.isName() ? inner(expr) : 1; };
    for (const Predicate& predicate : resolveContract(contract.predicates, scope)) {
      for (const Variable& variable : predicate.variables) {
        if (isDeviceVariable(variable.name) || std::ranges::count(contract.parameters, variable.name) > 0) continue;
        fail(Rule::Type, variable.location, "'", variable.name, "' is no parameter of ", contract.name);
      }
    }
  }

  void check(const ast::Codec& codec, const std::string&) {
    for (const std::string& type : program_.typesOf(codec)) {
      program_.storageOf(type);
      for (const ast::Member& member : codec.members) attempt(member, type + ".");
    }
  }

  // Each type once: a reference differs little from one to the next, and there may be very many combinations.
  void check(const ast::Op& op, const std::string&) {
    const Signature signature = declarationOf(program_, op).signature;
    size_t most = 1;
    for (const TypeParameter& parameter : signature.typeParameters) most = std::max(most, parameter.choices.size());
    for (size_t i = 0; i < most; ++i) {
      TypeNames types;
      for (const TypeParameter& parameter : signature.typeParameters)
        types[parameter.name] = parameter.choices[i % parameter.choices.size()];
      for (const ReferencePart part : {ReferencePart::Check, ReferencePart::Choice})
        elaborate(context_, program_, op, types, part);
    }
  }

  void check(const ast::Function& function, const std::string& name) {
    if (!function.isKernel) {
      checkMotif(context_, program_, name);
      return;
    }
    for (const Instance& instance : listInstances(name, signatureOf(program_, function))) checkKernel_(instance);
  }

  mlir::MLIRContext& context_;
  const Program& program_;
  const std::function<void(const Instance&)>& checkKernel_;
  int failures_ = 0;
};

}  // namespace

std::vector<Instance> listInstances(const std::string& entry, const Signature& signature) {
  const std::vector<TypeNames> types = signature.listTypes();
  const std::vector<Values> tunings = signature.listTunings();
  if (types.size() * tunings.size() > kMaxInstances) {
    fail(Rule::Type, signature.location, entry, " has more than the limit of ", kMaxInstances, " instances");
  }
  std::vector<Instance> instances;
  for (const TypeNames& chosen : types) {
    for (const Values& tuning : tunings) instances.push_back({entry, chosen, tuning});
  }
  return instances;
}

std::vector<Diagnostic> checkFile(mlir::MLIRContext& context, const Program& program, const std::string& path,
                                  const std::function<void(const Instance&)>& checkKernel) {
  Checker checker(context, program, checkKernel);
  for (const ast::Declaration& declaration : program.declarations()) {
    if (ast::locationOf(declaration).file == path) checker.attempt(declaration);
  }
  return std::move(checker.found);
}

}  // namespace tenon
