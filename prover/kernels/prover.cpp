// The prover's entry points.
#include "prover/kernels/prover.h"

#include <algorithm>

#include "prover/kernels/proof_job.h"

namespace tenon {

bool Proof::hasErrors() const {
  return std::ranges::any_of(findings, [](const Finding& each) { return each.diagnostic.severity == Severity::Error; });
}

Proof prove(const Program& program, const std::string& entry, const ProofOptions& options) {
  ProofJob job(program, entry, options);
  runOnThreads(options.threads, [&] { job.work(); });
  return job.finish();
}

std::vector<std::string> entriesOf(const Program& program, const std::string& path) {
  std::vector<std::string> entries;
  for (const ast::Declaration& declaration : program.declarations()) {
    if (ast::locationOf(declaration).file != path) continue;
    if (const auto* function = std::get_if<ast::Function>(&declaration);
        function != nullptr && !function->isForReferences)
      entries.push_back(function->name);
    const auto* codec = std::get_if<ast::Codec>(&declaration);
    if (codec == nullptr) continue;
    for (const std::string& type : program.typesOf(*codec)) {
      for (const ast::Member& member : codec->members) {
        if (std::holds_alternative<ast::Function>(member)) entries.push_back(type + "." + ast::nameOf(member));
      }
    }
  }
  return entries;
}

}  // namespace tenon
