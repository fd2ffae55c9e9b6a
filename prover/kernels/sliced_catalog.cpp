// Instances with one text, or with one slice, have one contract, whichever op, program or thread asks for it.
#include "prover/kernels/sliced_catalog.h"

#include <mutex>

#include "compiler/passes/describe.h"
#include "prover/kernels/slicer.h"

namespace tenon {
namespace {

// Most terms of a kernel are read by none of its predicates.
KernelContract withoutUnreadTerms(KernelContract contract) {
  llvm::SmallVector<Term*> roots(llvm::make_pointer_range(contract.grid));
  for (Clause& clause : contract.clauses) {
    roots.push_back(&clause.holds);
    for (auto& [name, term] : clause.values) roots.push_back(&term);
  }
  const std::vector<bool> needed =
      contract.terms.neededBy(llvm::map_to_vector(roots, [](Term* root) { return *root; }));
  KernelContract kept;
  std::vector<Term> copies(needed.size());
  for (Term term = 0; term < std::ssize(needed); ++term) {
    if (!needed[term]) continue;
    const TermNode& node = contract.terms[term];
    if (node.op == TermOp::Constant) {
      copies[term] = kept.terms.constant(node.value);
    } else if (node.op == TermOp::Symbol) {
      copies[term] = kept.symbol(contract.symbols[node.value]);
    } else {
      copies[term] = kept.terms.make(node.op, copies[node.a], copies[node.b], copies[node.c]);
    }
  }
  for (Term* root : roots) *root = copies[*root];
  kept.grid = contract.grid;
  kept.clauses = std::move(contract.clauses);
  return kept;
}

using SharedContract = std::shared_ptr<const KernelContract>;

SharedContract remembered(const Digest& key, llvm::function_ref<SharedContract()> make) {
  static std::mutex mutex;
  static std::map<Digest, SharedContract> known;
  std::unique_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  lock.unlock();
  const SharedContract made = make();
  lock.lock();
  return known.try_emplace(key, made).first->second;
}

class SlicedCatalog : public Compiler {
 public:
  SlicedCatalog(const Program& program, Fingerprints fingerprints)
      : Compiler(program),
        fingerprints_(std::move(fingerprints)),
        slicer_(program, prover::Slicer::Purpose::Contract) {}

  KernelContract contractOf(const Instance& instance) override {
    const auto [kernel, isNew] = kernels_.try_emplace(instance.kernel);
    if (isNew) kernel->second = fingerprints_.ofEntry(instance.kernel, /*withPlaces=*/true);
    return *remembered(Hasher("instance").add(kernel->second).add(instance.spelling()).finish(), [&] {
      return remembered(Hasher("contract").add(instance.kernel).add(slicer_.take(instance)).finish(), [&] {
        return std::make_shared<const KernelContract>(withoutUnreadTerms(describeKernel(*slicer_.build())));
      });
    });
  }

 private:
  Fingerprints fingerprints_;
  prover::Slicer slicer_;
  std::map<std::string, Digest> kernels_;
};

}  // namespace

std::unique_ptr<Catalog> makeSlicedCatalog(const Program& program, Fingerprints fingerprints) {
  return std::make_unique<SlicedCatalog>(program, std::move(fingerprints));
}

}  // namespace tenon
