// Proves the slice of each instance, and merges what they find in the instances' order.
#include "prover/kernels/proof_job.h"

#include <llvm/Support/thread.h>

#include "compiler/check.h"
#include "compiler/frontend/entry.h"
#include "compiler/passes/placement.h"
#include "dialect/queries.h"
#include "prover/kernels/checks.h"
#include "prover/kernels/invariants.h"
#include "prover/kernels/prepare.h"
#include "prover/kernels/relations.h"
#include "prover/kernels/slicer.h"
#include "prover/smt/cache.h"

namespace tenon {
namespace {

using namespace prover;

constexpr unsigned kStackBytes = 16 << 20;
// A fault in a kernel is mostly in thousands of its instances, and a failed proof is slow.
constexpr size_t kMostFailures = 64;

class Worker {
 public:
  Worker(const Program& program, const Signature& signature) : program_(program), signature_(signature) {}

  Proof prove(const Instance& instance, bool isExplaining) {
    try {
      const Digest key = slicer_.take(instance);
      if (std::optional<Proof> known = recallProof(key)) return std::move(*known);
      Proof proof = proveSomehow(instance, isExplaining);
      rememberProof(key, proof);
      return proof;
    } catch (const Error& error) {
      return {.findings = {{error.diagnostic()}}, .instances = 1};
    }
  }

 private:
  // Each is sound by itself. The first is the quickest, and the last gives the most exact counterexamples.
  enum class Approach : uint8_t { Plain, Relations, Unrolled };

  Proof proveSomehow(const Instance& instance, bool isExplaining) {
    std::vector<Approach> approaches{Approach::Plain};
    Proof best;
    for (size_t i = 0; i < approaches.size(); ++i) {
      Proof proof = prove(*slicer_.build(), instance, isExplaining, approaches[i], approaches);
      // Only a kernel that is otherwise safe gets findings about what it writes.
      const auto isUnsafe = [](const Finding& each) {
        return each.diagnostic.rule != Rule::Uninitialized && each.diagnostic.rule != Rule::UnwrittenOutput;
      };
      const auto badness = [&](const Proof& each) {
        return std::tuple(each.hasErrors(), llvm::any_of(each.findings, isUnsafe), each.findings.size());
      };
      const bool winsTie = approaches[i] == Approach::Unrolled && badness(proof) == badness(best);
      if (i == 0 || winsTie || badness(proof) < badness(best)) best = std::move(proof);
      if (best.findings.empty()) break;
    }
    return best;
  }

  // The plain approach adds to `others` those that could do better.
  Proof prove(mlir::func::FuncOp kernel, const Instance& instance, bool isExplaining, Approach approach,
              std::vector<Approach>& others) {
    if (needsCallersMemory(kernel)) return {.instances = 1, .isLeftToCallers = true};
    const KernelContract contract = prepare(kernel, /*unrollsChoices=*/approach == Approach::Unrolled);
    KernelModel model(kernel);
    if (!assumeContract(model, contract)) return {};
    CounterexampleFinder finder(model, program_, signature_, instance, isExplaining);
    checkRequest(model, finder);
    inferInvariants(model);
    if (approach == Approach::Relations) inferRelations(model);
    if (approach == Approach::Plain && mayHaveRelations(model)) others.push_back(Approach::Relations);
    if (approach == Approach::Plain && couldUnrollMore(kernel)) others.push_back(Approach::Unrolled);
    const Term isSafe = checkOps(model, finder);
    const bool isSafeSoFar = finder.findings.empty();
    // Which threads call a motif, and with what, only its callers know.
    if (!kernel->hasAttr(ir::kAloneAttr) && checkConvergence(model, finder, isSafe) &&
        checkRaces(model, finder, isSafe) && checkInPlace(model, finder, isSafe) && isSafeSoFar) {
      checkCoverage(model, finder, isSafe);
    }
    // The kernel that runs a motif alone calls it from the motif's own name.
    for (Finding& finding : finder.findings) {
      std::erase_if(finding.diagnostic.notes, [&](const Note& note) { return note.location == signature_.location; });
    }
    return {std::move(finder.findings), 1, model.obligationCount, model.logic().queries, std::move(finder.onlyTested)};
  }

  const Program& program_;
  const Signature& signature_;
  Slicer slicer_{program_};
};

// Whether a launch can pass all of a motif's parameters and its result.
bool canRunAlone(const Program& program, const std::string& entry, const ast::Function& motif) {
  if (motif.isOpen() || motif.isForReferences) return false;
  try {
    const Signature signature = signatureOf(program, motif);
    const ast::Codec* codec = program.findCodec(entry.substr(0, entry.find('.')));
    return llvm::all_of(signature.parameters, [&](const Parameter& each) {
      return each.type == "bool" || program.storageOf(each.type) || signature.findTypeParameter(each.type) != nullptr ||
             (codec != nullptr && (each.type == codec->self || each.type == codec->base));
    });
  } catch (const Error&) {
    return false;
  }
}

Proof leaveToCallers(const Program& program, const std::string& motif) {
  mlir::MLIRContext context(ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  Proof proof{.isLeftToCallers = true};
  try {
    checkMotif(context, program, motif);
  } catch (const Error& error) {
    proof.findings.push_back({error.diagnostic()});
  }
  return proof;
}

// Instances with the same first type call mostly the same motifs.
size_t batchOf(const Signature& signature, size_t instances) {
  constexpr size_t kFewestBatches = 8;
  constexpr size_t kSmallestBatch = 4;
  const size_t types = signature.typeParameters.empty() ? 1 : signature.typeParameters.front().choices.size();
  return std::max<size_t>(kSmallestBatch, llvm::divideCeil(instances, llvm::alignTo(kFewestBatches, types)));
}

// One instance's warning must not hide another's error, and both may be `unproved`.
using Key = std::tuple<Rule, Severity, std::string, int, int>;

Key keyOf(const Finding& finding) {
  const Location& place = finding.diagnostic.location;
  return {finding.diagnostic.rule, finding.diagnostic.severity, place.file, place.line, place.column};
}

}  // namespace

ProofJob::ProofJob(const Program& program, std::string entry, ProofOptions options)
    : program_(program), entry_(std::move(entry)), options_(std::move(options)) {
  const ast::Function& function = program.entry(entry_);
  try {
    if (!function.isKernel && !canRunAlone(program, entry_, function)) return;
    signature_ = signatureOf(program, function);
    instances_ = listInstances(entry_, signature_);
    const auto isWanted = [&](const auto& type) { return options_.types.contains(type.second); };
    std::erase_if(instances_, [&](const Instance& each) {
      return !options_.types.empty() && std::ranges::none_of(each.types, isWanted);
    });
  } catch (const Error& error) {
    if (error.diagnostic().rule == Rule::Usage) throw;
    error_ = error.diagnostic();
  }
  proofs_.resize(instances_.size());
  end_ = instances_.size();
  batch_ = batchOf(signature_, instances_.size());
}

void ProofJob::work() {
  for (size_t first = next_.fetch_add(batch_); first < end_; first = next_.fetch_add(batch_)) {
    Worker worker(program_, signature_);
    for (size_t i = first; i < first + batch_ && i < end_; ++i)
      record(i, worker.prove(instances_[i], /*isExplaining=*/false));
  }
}

void ProofJob::record(size_t index, Proof proof) {
  const std::scoped_lock lock(mutex_);
  if (proof.hasErrors()) failed_.insert(index);
  const size_t most = options_.verdictOnly ? 1 : kMostFailures;
  if (failed_.size() > most) failed_.erase(std::prev(failed_.end()));
  if (failed_.size() == most) end_ = *failed_.rbegin() + 1;
  proofs_[index] = std::move(proof);
  if (options_.progress) options_.progress(++done_, static_cast<int>(instances_.size()));
}

Proof ProofJob::merge() {
  Proof whole;
  std::set<Key> explained;
  std::set<Key> reported;
  for (size_t i = 0; i < end_; ++i) {
    Proof& proof = proofs_[i];
    whole.isLeftToCallers |= proof.isLeftToCallers;
    whole.instances += proof.instances;
    whole.obligations += proof.obligations;
    whole.solved += proof.solved;
    bool isNew = false;
    for (const Finding& finding : proof.findings) isNew |= explained.insert(keyOf(finding)).second;
    if (!isNew) continue;
    if (!options_.verdictOnly) {
      Proof explanation = Worker(program_, signature_).prove(instances_[i], /*isExplaining=*/true);
      if (!explanation.findings.empty()) proof = std::move(explanation);
    }
    whole.onlyTested.merge(proof.onlyTested);
    for (Finding& finding : proof.findings) {
      if (reported.insert(keyOf(finding)).second) whole.findings.push_back(std::move(finding));
    }
  }
  return whole;
}

Proof ProofJob::finish() {
  if (error_) return {.findings = {{*error_}}};
  if (instances_.empty()) return leaveToCallers(program_, entry_);
  Proof whole = merge();
  if (whole.instances == 0 && options_.types.empty()) {
    const ast::Function& function = program_.entry(entry_);
    const Location& place = function.contract.empty() ? function.location : function.where;
    whole.findings.push_back({{Rule::EmptyContract, place, concat("no request meets the contract of ", entry_)}});
  }
  return whole;
}

void runOnThreads(unsigned count, const std::function<void()>& work) {
  std::vector<std::exception_ptr> errors(std::max(count, 1U));
  std::vector<llvm::thread> threads;
  threads.reserve(errors.size());
  for (std::exception_ptr& error : errors) {
    threads.emplace_back(std::optional(kStackBytes), [&work, &error] {
      try {
        work();
      } catch (...) {
        error = std::current_exception();
      }
    });
  }
  for (llvm::thread& thread : threads) thread.join();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void rememberProof(const Digest& key, const Proof& proof) {
  if (proof.findings.empty())
    ProofCache::ofProcess().add(key, {proof.instances, proof.obligations, proof.solved, proof.isLeftToCallers ? 1 : 0});
}

std::optional<Proof> recallProof(const Digest& key) {
  const std::optional<ProofCache::Record> record = ProofCache::ofProcess().find(key);
  if (!record) return std::nullopt;
  const auto [instances, obligations, solved, isLeftToCallers] = *record;
  return Proof{{}, static_cast<int>(instances), obligations, solved, {}, isLeftToCallers != 0};
}

}  // namespace tenon
