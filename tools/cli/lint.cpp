// `tenon lint`
#include <algorithm>
#include <deque>
#include <iostream>

#include <llvm/Support/FormatVariadic.h>

#include "compiler/frontend/entry.h"
#include "dispatcher/dispatcher.h"
#include "prover/routes.h"
#include "prover/suggest.h"
#include "runtime/loaded_op.h"
#include "tools/cli/assurance.h"
#include "tools/cli/commands.h"
#include "tools/cli/paths.h"
#include "tools/cli/proofs.h"
#include "tools/cli/reproduce.h"
#include "tools/cli/sarif.h"

namespace tenon::cli {
namespace {

class Linter {
 public:
  Linter(Sources& sources, const std::vector<std::string>& files) : sources_(sources), findings_(sources) {
    for (const std::string& path : files) {
      try {
        isRouteFile(path) ? lintRoutes(path) : loadSource(path);
      } catch (const Error& error) {
        if (error.diagnostic().rule == Rule::Usage) throw;
        findings_.add({error.diagnostic()});
      }
    }
    std::vector<Proof> proofs = proveAll(tasks_);
    for (size_t i = 0; i < proofs.size(); ++i) recordEntry(tasks_[i], std::move(proofs[i]));
  }

  std::vector<Reported> findings() const { return findings_.list(); }
  const std::vector<Assurance>& assurances() const { return assurances_; }

 private:
  void loadSource(const std::string& path) {
    Program& program = programs_.emplace_back(sources_);
    program.load(path);
    // The prover finds the type errors of the kernels that it is given.
    Compiler compiler(program);
    if (compiler.check(path, /*withKernels=*/false).empty()) {
      for (const std::string& entry : entriesOf(program, path)) tasks_.push_back({&program, entry});
    } else {
      for (const Diagnostic& diagnostic : compiler.check(path)) findings_.add({diagnostic});
    }
  }

  void lintRoutes(const std::string& path) {
    const LoadedOp loaded(sources_, readRoutes(sources_, path));
    const Op& op = loaded.op();
    // Making a dispatcher checks the predicates of `admits` and `when` for its types.
    for (const auto& [kernel, signature] : op.signatures()) {
      for (const TypeNames& types : signature.listTypes())
        Dispatcher(op, op.completeTypes(types), kArchitectures.front());
    }
    record({Assurance::Kind::Op, op.name(), op.table().op.location, {.findings = proveRoutes(op)}},
           [&](const Counterexample& example) { return requestFor(example, op.interface(), path, ""); });
  }

  void recordEntry(const ProofTask& task, Proof proof) {
    const ast::Function& function = task.program->entry(task.entry);
    const Assurance::Kind kind = function.isKernel ? Assurance::Kind::Kernel : Assurance::Kind::Motif;
    for (Finding& finding : proof.findings) {
      if (const auto note = noteLooserContract(sources_.library(), function.location.file, finding.diagnostic))
        finding.diagnostic.notes.push_back(*note);
    }
    record({kind, task.entry, function.location, std::move(proof)}, [&](const Counterexample& example) {
      const Signature signature = signatureOf(*task.program, function, example.instance.tuning);
      return requestFor(example, signature, function.location.file, task.entry);
    });
  }

  void record(Assurance assurance, const std::function<Options(const Counterexample&)>& toRequest) {
    for (Finding& finding : assurance.proof.findings) {
      const Rule rule = finding.diagnostic.rule;
      std::optional<Options> request;
      if (finding.counterexample) request = toRequest(*finding.counterexample);
      finding.diagnostic = findings_.add(finding, std::move(request)).diagnostic;
      if (finding.diagnostic.rule != rule && finding.diagnostic.severity == Severity::Warning)
        assurance.proof.onlyTested.insert(rule);
    }
    assurances_.push_back(std::move(assurance));
  }

  Sources& sources_;
  Findings findings_;
  std::deque<Program> programs_;
  std::vector<ProofTask> tasks_;
  std::vector<Assurance> assurances_;
};

std::string counted(size_t count, const char* noun) { return concat(count, " ", noun, count == 1 ? "" : "s"); }

}  // namespace

Exit lint(const Options& options, Report& report) {
  const bool isSarif = options.format == "sarif";
  if (isSarif && options.report) failUsage("--report is printed as text or JSON, not as SARIF");
  const std::vector<std::string> files = listFiles(options.paths);
  const Linter linter(report.sources(), files);
  const std::vector<Reported> findings = linter.findings();
  const size_t errors = std::ranges::count_if(
      findings, [](const Reported& reported) { return reported.diagnostic.severity == Severity::Error; });
  const Exit exit = errors == 0 ? Exit::Done : Exit::Finding;
  if (isSarif) {
    std::cout << llvm::formatv("{0:2}\n", llvm::json::Value(toSarif(findings, report.sources()))).str();
    return exit;
  }

  llvm::json::Array diagnostics;
  for (const Reported& reported : findings) {
    diagnostics.push_back(toJson(reported));
    report.show(withNotes(reported));
  }
  report.json["diagnostics"] = std::move(diagnostics);
  if (options.report) reportAssurances(linter.assurances(), report);
  report.line(counted(files.size(), "file"), ", ", counted(errors, "error"), ", ",
              counted(findings.size() - errors, "warning"));
  return report.finish(errors == 0 ? "ok" : "error", exit);
}

}  // namespace tenon::cli
