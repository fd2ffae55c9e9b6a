// Proves every instance of an entry, several at a time, and merges what they find in the instances' order.
#include "prover/prover.h"

#include <atomic>
#include <mutex>

#include <llvm/Support/thread.h>
#include <mlir/Pass/PassManager.h>

#include "compiler/frontend/elaborate.h"
#include "compiler/frontend/entry.h"
#include "compiler/passes/passes.h"
#include "dialect/queries.h"
#include "prover/checks.h"
#include "prover/invariants.h"
#include "prover/prepare.h"

namespace tenon {
namespace {

using namespace prover;

// The front end recurses as deep as its limits allow.
constexpr unsigned kStackBytes = 16 << 20;

// One for each thread, since an MLIR context without its locks serves one.
class Worker {
 public:
  Worker(const Program& program, const Signature& signature) : program_(program), signature_(signature) {
    context_.loadAllAvailableDialects();
    inliner_.enableVerifier(false);
    addInlinePipeline(inliner_);
  }

  Proof prove(const Instance& instance, bool isExplaining) {
    try {
      const mlir::OwningOpRef<mlir::ModuleOp> module = elaborate(context_, program_, instance);
      if (mlir::failed(inliner_.run(*module)))
        fail(Rule::Unproved, signature_.location, "its motifs could not be inlined");
      return prove(ir::kernelOf(*module), instance, isExplaining);
    } catch (const Error& error) {
      return {.findings = {{error.diagnostic()}}, .instances = 1};
    }
  }

  std::optional<Diagnostic> checkTypes(const std::string& motif) {
    try {
      checkMotif(context_, program_, motif);
      return std::nullopt;
    } catch (const Error& error) {
      return error.diagnostic();
    }
  }

 private:
  Proof prove(mlir::func::FuncOp kernel, const Instance& instance, bool isExplaining) {
    prepare(kernel);
    KernelModel model(kernel);
    if (!assumeContract(model)) return {};
    Judge judge(model, program_, signature_, instance, isExplaining);
    checkRequest(model, judge);
    inferInvariants(model);
    const Term isSafe = checkOps(model, judge);
    const bool isSafeSoFar = judge.findings.empty();
    // Which threads call a motif, and with what, only its callers know.
    if (!kernel->hasAttr(ir::kAloneAttr) && checkConvergence(model, judge, isSafe) &&
        checkRaces(model, judge, isSafe) && isSafeSoFar) {
      checkCoverage(model, judge, isSafe);
    }
    // The kernel that runs a motif alone calls it from the motif's own name.
    for (Finding& finding : judge.findings) {
      std::erase_if(finding.diagnostic.notes, [&](const Note& note) { return note.location == signature_.location; });
    }
    return {std::move(judge.findings), 1, model.obligationCount, model.logic().queries, std::move(judge.onlyTested)};
  }

  const Program& program_;
  const Signature& signature_;
  mlir::MLIRContext context_{ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED};
  mlir::PassManager inliner_{&context_};
};

// Whether a launch can pass all of a motif's parameters and its result.
bool canRunAlone(const Program& program, const std::string& entry, const ast::Function& motif) {
  if (llvm::any_of(motif.parameters, std::mem_fn(&ast::Field::isConstant))) return false;
  try {
    const Signature signature = signatureOf(program, motif);
    const ast::Codec* codec = program.findCodec(entry.substr(0, entry.find('.')));
    return llvm::all_of(signature.parameters, [&](const Parameter& each) {
      return each.type == "bool" || program.storageOf(each.type) || signature.findTypeParameter(each.type) != nullptr ||
             (codec != nullptr && (each.type == codec->name || each.type == codec->base));
    });
  } catch (const Error&) {
    return false;
  }
}

std::vector<Instance> instancesOf(const std::string& entry, const Signature& signature) {
  const std::vector<TypeNames> types = signature.listTypes();
  const std::vector<Values> tunings = signature.listTunings();
  if (types.size() * tunings.size() > kMaxCombinations) {
    fail(Rule::Type, signature.location, entry, " has more than the limit of ", kMaxCombinations, " instances");
  }
  std::vector<Instance> instances;
  for (const TypeNames& chosen : types) {
    for (const Values& tuning : tunings) instances.push_back({entry, chosen, tuning});
  }
  return instances;
}

// Gives the proofs of a prefix of the instances that holds the first with an error, if it may stop there.
std::vector<Proof> proveAll(const Program& program, const Signature& signature, const std::vector<Instance>& instances,
                            const ProofOptions& options) {
  std::vector<Proof> proofs(instances.size());
  std::atomic<size_t> next = 0;
  std::atomic<bool> isSettled = false;
  std::mutex lock;
  int done = 0;
  const auto work = [&] {
    Worker worker(program, signature);
    while (!isSettled) {
      const size_t i = next++;
      if (i >= instances.size()) return;
      proofs[i] = worker.prove(instances[i], /*isExplaining=*/false);
      if (options.verdictOnly && proofs[i].hasErrors()) isSettled = true;
      const std::scoped_lock guard(lock);
      if (options.progress) options.progress(++done, static_cast<int>(instances.size()));
    }
  };
  std::vector<llvm::thread> threads;
  while (threads.size() + 1 < std::min<size_t>(options.threads, instances.size()))
    threads.emplace_back(std::optional(kStackBytes), work);
  work();
  for (llvm::thread& thread : threads) thread.join();
  return proofs;
}

using Key = std::tuple<Rule, std::string, int, int>;

Key keyOf(const Finding& finding) {
  const Location& place = finding.diagnostic.location;
  return {finding.diagnostic.rule, place.file, place.line, place.column};
}

Proof proveEntry(const Program& program, const std::string& entry, const ProofOptions& options) {
  const ast::Function& function = program.entry(entry);
  Proof whole;
  if (!function.isKernel && !canRunAlone(program, entry, function)) {
    whole.isLeftToCallers = true;
    if (auto error = Worker(program, {entry, function.location}).checkTypes(entry))
      whole.findings.push_back({std::move(*error)});
    return whole;
  }
  const Signature signature = signatureOf(program, function);
  const std::vector<Instance> instances = instancesOf(entry, signature);
  std::vector<Proof> proofs = proveAll(program, signature, instances, options);
  std::optional<Worker> explainer;
  std::set<Key> explained;
  std::set<Key> reported;
  for (auto [instance, proof] : llvm::zip(instances, proofs)) {
    whole.instances += proof.instances;
    whole.obligations += proof.obligations;
    whole.solved += proof.solved;
    bool isNew = false;
    for (const Finding& finding : proof.findings) isNew |= explained.insert(keyOf(finding)).second;
    if (!isNew) continue;
    if (!options.verdictOnly)
      proof = (explainer ? *explainer : explainer.emplace(program, signature)).prove(instance, /*isExplaining=*/true);
    whole.onlyTested.merge(proof.onlyTested);
    for (Finding& finding : proof.findings) {
      if (reported.insert(keyOf(finding)).second) whole.findings.push_back(std::move(finding));
    }
    if (options.verdictOnly && whole.hasErrors()) break;
  }
  if (whole.instances == 0) {
    const Location& place = function.contract.empty() ? function.location : function.where;
    whole.findings.push_back({{Rule::EmptyContract, place, concat("no request meets the contract of ", entry)}});
  }
  return whole;
}

}  // namespace

bool Proof::hasErrors() const {
  return llvm::any_of(findings, [](const Finding& each) { return each.diagnostic.severity == Severity::Error; });
}

Proof prove(const Program& program, const std::string& entry, const ProofOptions& options) {
  try {
    return proveEntry(program, entry, options);
  } catch (const Error& error) {
    if (error.diagnostic().rule == Rule::Usage) throw;
    return {.findings = {{error.diagnostic()}}};
  }
}

std::vector<std::string> entriesOf(const Program& program, const std::string& path) {
  std::vector<std::string> entries;
  for (const ast::Declaration& declaration : program.declarations()) {
    if (ast::locationOf(declaration).file != path) continue;
    if (const auto* function = std::get_if<ast::Function>(&declaration)) entries.push_back(function->name);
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
