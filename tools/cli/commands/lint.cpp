// `tenon lint`
#include <algorithm>
#include <deque>
#include <iostream>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include "compiler/frontend/entry.h"
#include "dispatcher/dispatcher.h"
#include "dispatcher/invariance.h"
#include "prover/kernels/fingerprint.h"
#include "prover/kernels/sliced_catalog.h"
#include "prover/routes/routes.h"
#include "prover/suggest/suggest.h"
#include "runtime/loaded_op.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/lint/paths.h"
#include "tools/cli/lint/proof_report.h"
#include "tools/cli/lint/proofs.h"
#include "tools/cli/lint/reproduce.h"
#include "tools/cli/lint/sarif.h"

namespace tenon::cli {
namespace {

// The prover finds the type errors of the kernels that it is given.
Proof checkTypes(const Program& program, const std::string& path) {
  Compiler compiler(program);
  Proof proof;
  if (compiler.check(path, /*withKernels=*/false).empty()) return proof;
  for (Diagnostic& diagnostic : compiler.check(path)) proof.findings.push_back({std::move(diagnostic)});
  return proof;
}

Proof checkRoutes(const Program& program, const Fingerprints& fingerprints, const RouteTable& table) {
  const std::unique_ptr<Catalog> catalog = makeSlicedCatalog(program, fingerprints);
  const Op op(table, *catalog);
  // Making a dispatcher checks the predicates of `admits` and `when` for its types.
  std::set<TypeNames> checked;
  for (const auto& [kernel, signature] : op.signatures()) {
    for (const TypeNames& given : signature.listTypes()) {
      if (const auto [types, isNew] = checked.insert(op.completeTypes(given)); isNew)
        Dispatcher(op, *types, kArchitectures.front());
    }
  }
  return {.findings = proveRoutes(op)};
}

class Linter {
 public:
  Linter(Sources& sources, const std::vector<std::string>& files) : sources_(sources) {
    for (const std::string& path : files) {
      try {
        isRouteFile(path) ? addRoutes(path, readRoutes(sources_, path)) : addSource(path);
      } catch (const Error& error) {
        if (error.diagnostic().rule == Rule::Usage) throw;
        findings_.add({error.diagnostic()});
      }
    }
    for (const auto& [check, proof] : llvm::zip(typeChecks_, proveAll(typeChecks_))) {
      for (const Finding& finding : proof.findings) findings_.add(finding);
      if (proof.findings.empty()) addEntries(*check.program, check.name);
    }
    std::vector<Proof> proofs = proveAll(tasks_);
    for (size_t i = 0; i < proofs.size(); ++i) {
      i < ops_.size() ? recordOp(tasks_[i], ops_[i]->op(), std::move(proofs[i]))
                      : recordEntry(tasks_[i], std::move(proofs[i]));
    }
  }

  std::vector<Reported> findings() const { return findings_.list(); }
  const std::vector<ProofReport>& proofReports() const { return proofReports_; }

 private:
  void addSource(const std::string& path) {
    Program& program = programs_.emplace_back(sources_);
    program.load(path);
    const Digest key = Hasher("types").add(Fingerprints(sources_, program).ofAll()).add(sources_.read(path)).finish();
    typeChecks_.push_back({path, key, &program, [&program, path] { return checkTypes(program, path); }});
  }

  void addEntries(const Program& program, const std::string& path) {
    const Fingerprints fingerprints(sources_, program);
    for (const std::string& entry : entriesOf(program, path))
      tasks_.push_back({entry, fingerprints.ofEntry(entry), &program});
    if (llvm::is_contained(program.filesThatAdd(), path)) addLibraryKernels(path);
  }

  // A file that adds types to the library's sets gives its kernels new instances.
  void addLibraryKernels(const std::string& path) {
    Program& program = programs_.emplace_back(sources_);
    for (const EmbeddedFile& file : sources_.library()) {
      if (file.path.ends_with(".tn")) program.load(concat(kBuiltinPrefix, file.path));
    }
    std::vector<std::pair<const ast::Function*, Signature>> kernels;
    for (const ast::Declaration& declaration : program.declarations()) {
      const auto* function = std::get_if<ast::Function>(&declaration);
      if (function != nullptr && function->isKernel) kernels.emplace_back(function, signatureOf(program, *function));
    }
    program.load(path);
    const Fingerprints fingerprints(sources_, program);
    for (const auto& [kernel, before] : kernels) {
      std::set<std::string> added;
      const Signature after = signatureOf(program, *kernel);
      for (const auto& [old, now] : llvm::zip(before.typeParameters, after.typeParameters)) {
        llvm::copy_if(now.choices, std::inserter(added, added.end()), [&](const std::string& type) {
          return program.usersNames().contains(type) || !llvm::is_contained(old.choices, Program::writtenName(type));
        });
      }
      const std::string entry = program.fullName(kernel->name, kernel->location);
      const Digest key = Hasher("added").add(fingerprints.ofEntry(entry)).add(join(added)).finish();
      if (!added.empty()) tasks_.push_back({entry, key, &program, {}, std::move(added)});
    }
  }

  void addRoutes(const std::string& path, const RouteTable& written) {
    if (written.warning) findings_.add({*written.warning});
    const LoadedOp& loaded = *ops_.emplace_back(std::make_unique<LoadedOp>(sources_, written));
    const Program& program = loaded.program();
    const RouteTable& table = loaded.table();
    const Fingerprints fingerprints(sources_, program);
    const Digest key = fingerprints.ofOp(table);
    tasks_.push_back(
        {path, key, &program, [&program, fingerprints, table] { return checkRoutes(program, fingerprints, table); }});
    if (!table.invariantRoutes.empty()) addRoutes(path, invariantPart(table));
  }

  void recordOp(const ProofTask& task, const Op& op, Proof proof) {
    std::set<std::string> promises;
    for (const Chain& chain : op.chains()) promises.merge(listPromises(chain.signature));
    record({ProofReport::Kind::Op, op.name(), op.table().op.location, std::move(proof), promises},
           [&](const Counterexample& example) {
             Options request = requestFor(example, op.interface(), task.name, "");
             request.batchInvariant = op.table().routes.front().isInvariant;
             return request;
           });
  }

  void recordEntry(const ProofTask& task, Proof proof) {
    const ast::Function& function = task.program->entry(task.name);
    const ProofReport::Kind kind = function.isKernel ? ProofReport::Kind::Kernel : ProofReport::Kind::Motif;
    for (Finding& finding : proof.findings) {
      if (const auto note = noteLooserContract(sources_.library(), function.location.file, finding.diagnostic))
        finding.diagnostic.notes.push_back(*note);
    }
    std::set<std::string> promises;
    if (function.isKernel && !proof.hasErrors()) promises = listPromises(signatureOf(*task.program, function));
    record({kind, task.name, function.location, std::move(proof), promises}, [&](const Counterexample& example) {
      const Signature signature = signatureOf(*task.program, function, example.instance.tuning);
      Options request = requestFor(example, signature, function.location.file, task.name);
      if (!task.types.empty()) request.uses = task.program->filesThatAdd();
      return request;
    });
  }

  using ToRequest = std::function<Options(const Counterexample&)>;

  // The first of the finding's forms that the simulator shows, or else the finding as it is.
  Finding preferShown(const Finding& finding, const ToRequest& toRequest) {
    const auto isShown = [&](const Finding& each) {
      return each.counterexample && trials_.confirm(toRequest(*each.counterexample), each.diagnostic);
    };
    if (finding.larger.empty() || isShown(finding)) return finding;
    const auto shown = std::ranges::find_if(finding.larger, isShown);
    return shown != finding.larger.end() ? *shown : finding;
  }

  void record(ProofReport proofReport, const ToRequest& toRequest) {
    for (Finding& finding : proofReport.proof.findings) {
      finding = preferShown(finding, toRequest);
      const Rule rule = finding.diagnostic.rule;
      std::optional<Options> request;
      if (finding.counterexample) request = toRequest(*finding.counterexample);
      finding.diagnostic = findings_.add(finding, std::move(request)).diagnostic;
      if (finding.diagnostic.rule != rule && finding.diagnostic.severity == Severity::Warning)
        proofReport.proof.onlyTested.insert(rule);
    }
    proofReports_.push_back(std::move(proofReport));
  }

  Sources& sources_;
  Trials trials_{sources_};
  Findings findings_{trials_};
  std::deque<Program> programs_;
  std::vector<std::unique_ptr<LoadedOp>> ops_;
  std::vector<ProofTask> typeChecks_;  // one for each source
  std::vector<ProofTask> tasks_;       // those of `ops_`, and then the entries
  std::vector<ProofReport> proofReports_;
};

std::string counted(size_t count, const char* noun) { return concat(count, " ", noun, count == 1 ? "" : "s"); }

}  // namespace

Exit lint(const Options& options, Report& report) {
  const bool isSarif = options.format == "sarif";
  if (isSarif && options.report) failUsage("--report is printed as text or JSON, not as SARIF");
  const std::vector<std::string> files = listFiles(options.paths);
  if (!options.noCache) openProofCache();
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
  if (options.report) reportProofs(linter.proofReports(), report);
  report.line(counted(files.size(), "file"), ", ", counted(errors, "error"), ", ",
              counted(findings.size() - errors, "warning"));
  return report.finish(errors == 0 ? "ok" : "error", exit);
}

}  // namespace tenon::cli
