// The slice of an instance: the kernel with its motifs inlined, and without the values that reach no index, condition
// or predicate. It faults exactly where the instance does, and instances that differ only in arithmetic share one.
#pragma once

#include "compiler/frontend/program.h"
#include "dialect/dialect.h"
#include "prover/smt/digest.h"

namespace tenon::prover {

// Serves one thread.
class Slicer {
 public:
  // A slice for the contract has only what `describeKernel` makes predicates of, and its digest covers their places.
  // The room for shared arrays is one of them, so it keeps the accesses too, without their indices.
  enum class Purpose : uint8_t { Proof, Contract };

  explicit Slicer(const Program& program, Purpose purpose = Purpose::Proof);
  ~Slicer();

  // Elaborates the instance, and throws at a type error. Slices with one digest differ only in their places in the
  // source, and in element types of one size whose values they do not read.
  Digest take(const Instance& instance);
  // The slice of the instance that was taken last. It must be gone before the next is taken.
  mlir::OwningOpRef<mlir::func::FuncOp> build();

 private:
  class State;

  const Program& program_;
  Purpose purpose_;
  std::unique_ptr<State> state_;
};

}  // namespace tenon::prover
