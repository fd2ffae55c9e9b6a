// Contracts that are read off slices, and shared, against those that the dispatcher gets.
#include "prover/kernels/sliced_catalog.h"

#include <catch2/catch.hpp>

#include "compiler/check.h"
#include "runtime/library.h"
#include "tests/random.h"

namespace tenon {
namespace {

std::vector<std::string> linesOf(const KernelContract& contract) {
  const auto text = [&](Term term) { return print(contract.terms.extract(term), contract.symbols); };
  std::vector<std::string> lines{join(contract.grid, ", ", text)};
  for (const auto& [predicate, holds, values] : contract.clauses) {
    lines.push_back(concat(describe(predicate.location), " from ",
                           join(predicate.calls, ", ", [](const Location& call) { return describe(call); }), ": ",
                           predicate.owner, " requires ", predicate.text, ", which is ", text(holds)));
    for (const auto& [name, term] : values) lines.push_back(concat(name, " = ", text(term)));
  }
  return lines;
}

TEST_CASE("the library's contracts are the same when read off slices") {
  constexpr int kInstancesOfEach = 6;
  Random random(1);
  Sources sources(builtinLibrary());
  int compared = 0;
  for (const EmbeddedFile& file : builtinLibrary()) {
    if (!file.path.starts_with("kernels/") || !file.path.ends_with(".tn")) continue;
    Program program(sources);
    program.load(concat(kBuiltinPrefix, file.path));
    Compiler compiler(program);
    const std::unique_ptr<Catalog> sliced = makeSlicedCatalog(program, Fingerprints(sources, program));
    for (const ast::Declaration& declaration : program.declarations()) {
      const auto* kernel = std::get_if<ast::Function>(&declaration);
      if (kernel == nullptr || !kernel->isKernel) continue;
      const std::vector<Instance> instances = listInstances(kernel->name, compiler.signatureOf(kernel->name, {}));
      for (int i = 0; i < kInstancesOfEach; ++i, ++compared) {
        const Instance& instance = instances[random.between(0, std::ssize(instances) - 1)];
        CAPTURE(instance.spelling());
        REQUIRE(linesOf(sliced->contractOf(instance)) == linesOf(compiler.contractOf(instance)));
      }
    }
  }
  CHECK(compared > kInstancesOfEach);
}

TEST_CASE("programs that differ only in a place or a constant do not share a contract") {
  for (const std::string start : {"const LEAST = 1;", "const LEAST = 2;", "const LEAST = 2;\n"}) {
    Sources sources;
    sources.add("first.tn", start + R"(
      motif first(x: view<f32>[K]) -> f32 where K >= LEAST { return x[0]; }
      kernel copy(x: view<f32>[K], out y: view<f32>[1]) launch grid(1) block(1) {
        for i in 0 .. 2 { if K < 9 { y[0] = first(x); } }
      })");
    Program program(sources);
    program.load("first.tn");
    const Instance instance{"copy"};
    CHECK(linesOf(makeSlicedCatalog(program, Fingerprints(sources, program))->contractOf(instance)) ==
          linesOf(Compiler(program).contractOf(instance)));
  }
}

}  // namespace
}  // namespace tenon
