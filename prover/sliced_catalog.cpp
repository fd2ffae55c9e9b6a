// A slice has all the predicates, branches and arrays that a contract is made of.
#include "prover/sliced_catalog.h"

#include "compiler/passes/describe.h"
#include "prover/slicer.h"

namespace tenon {
namespace {

class SlicedCatalog : public Compiler {
 public:
  explicit SlicedCatalog(const Program& program) : Compiler(program), slicer_(program) {}

  KernelContract contractOf(const Instance& instance) override {
    slicer_.take(instance);
    return describeKernel(*slicer_.build());
  }

 private:
  prover::Slicer slicer_;
};

}  // namespace

std::unique_ptr<Catalog> makeSlicedCatalog(const Program& program) { return std::make_unique<SlicedCatalog>(program); }

}  // namespace tenon
