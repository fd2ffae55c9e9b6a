// An op that the prover has not been taught.
#include "prover/kernels/effects.h"

#include <catch2/catch.hpp>

#include "prover/kernels/kernel_model.h"
#include "prover/kernels/slicer.h"

namespace tenon::prover {
namespace {

// The slice of a small kernel, with one more op in its loop.
struct Planted {
  explicit Planted(llvm::StringRef name) {
    sources.add("k.tn", "kernel k(inout y: view<f32>[N]) launch grid(1) block(1) { for i in 0 .. N { y[i] = 0.0; } }");
    program.load("k.tn");
    slicer.take({"k"});
    kernel = slicer.build();
    kernel->getContext()->allowUnregisteredDialects();
    kernel->walk([&](ir::StoreOp store) {
      mlir::OpBuilder ops(store);
      op = ops.create(mlir::OperationState(store.getLoc(), name));
    });
  }

  Sources sources;
  Program program{sources};
  Slicer slicer{program};
  mlir::OwningOpRef<mlir::func::FuncOp> kernel;
  mlir::Operation* op = nullptr;
};

TEST_CASE("an op with effects that the prover does not model is unproved") {
  const std::string name = GENERATE("future.atomic_add", "vector.print");
  Planted planted(name);
  const auto isUnproved = Catch::Predicate<Error>([&](const Error& error) {
    return error.diagnostic().rule == Rule::Unproved && error.diagnostic().location.line == 1 &&
           error.diagnostic().message == "the prover does not know what '" + name + "' does";
  });
  CHECK_THROWS_MATCHES(expectModelled(*planted.op), Error, isUnproved);
  CHECK_THROWS_MATCHES(KernelModel(*planted.kernel), Error, isUnproved);
}

TEST_CASE("an op that the prover models is among the kernel's collectives") {
  Planted planted("tenon.barrier");
  CHECK(KernelModel(*planted.kernel).collectives == std::vector{planted.op});
}

TEST_CASE("an unknown op is not taken to give all threads the same value") {
  CHECK_FALSE(isFunctionOfOperands(*Planted("future.clock").op));
}

}  // namespace
}  // namespace tenon::prover
