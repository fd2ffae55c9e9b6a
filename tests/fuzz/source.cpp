// Fuzzes all that reads a `.tn` file without MLIR: the parser, declarations, signatures and contracts.
#include <cstdlib>

#include "compiler/frontend/entry.h"
#include "contracts/contract.h"

namespace tenon {
namespace {

// An Error is the right answer to bad input, and must be fit to show. Anything else that goes wrong is a finding.
template <class Step>
void attempt(const Sources& sources, Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.diagnostic().message.empty() || sources.render(error.diagnostic()).empty()) std::abort();
  }
}

void resolve(const Program& program, std::span<const Expr> contract) {
  PredicateScope scope;
  scope.findContract = [&](const Expr& name) { return program.find<NamedContract>(name); };
  scope.findConstant = [](const Expr& expr) { return expr.isName() ? std::nullopt : std::optional<int64_t>(2); };
  Contract resolved;
  for (const Predicate& predicate : resolveContract(contract, scope)) resolved.add(predicate, "fuzzed");
  for (const int64_t value : {int64_t{0}, int64_t{96}, INT64_MIN, INT64_MAX}) {
    for (const Failure& failure : resolved.explain([&](const std::string&) { return value; })) failure.describeValues();
  }
}

void readSource(std::string text) {
  // A file of the library never looks for the files that it uses on the disk.
  const std::string path = concat(kBuiltinPrefix, "fuzzed.tn");
  Sources sources;
  Program program(sources);
  attempt(sources, [&] {
    sources.add(path, std::move(text));
    program.load(path);
  });
  for (const ast::Declaration& declaration : program.declarations()) {
    if (const auto* contract = std::get_if<NamedContract>(&declaration)) {
      attempt(sources, [&] { resolve(program, contract->predicates); });
    } else if (const auto* function = std::get_if<ast::Function>(&declaration)) {
      attempt(sources, [&] { resolve(program, function->contract); });
      attempt(sources, [&] {
        const Signature signature = signatureOf(program, *function);
        signature.listTypes();
        signature.listTunings();
      });
    }
  }
}

}  // namespace
}  // namespace tenon

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenon::readSource({data, data + size});
  return 0;
}
