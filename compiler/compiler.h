// The compiler as the runtime sees it: from a program to contracts, and to specialized kernels.
#pragma once

#include <memory>

#include "compiler/cuda/emitter.h"
#include "compiler/frontend/elaborate.h"
#include "contracts/contract.h"

namespace tenon {

// One kernel after all passes. It must not outlive its compiler.
class SpecializedKernel {
 public:
  struct State;
  explicit SpecializedKernel(std::unique_ptr<State> state);
  SpecializedKernel(SpecializedKernel&&) noexcept;
  ~SpecializedKernel();

  const mlir::ModuleOp& module() const;
  std::string printMlir() const;
  CudaSource emitCuda(bool isBatched = false) const;

  // What a launch passes, in order: an operand's address or a scalar by its name, else a variable by its spelling.
  std::vector<std::string> parameters() const;
  int threads() const;
  int sharedBytes() const;

 private:
  std::unique_ptr<State> state_;
};

// Not thread-safe. Each instance is elaborated and inlined once, and then serves every specialization.
class Compiler : public Catalog {
 public:
  explicit Compiler(const Program& program);
  ~Compiler() override;

  std::string nameOf(const std::string& kernel, const Location& place) override {
    return program_.fullName(kernel, place);
  }
  Signature signatureOf(const std::string& kernel, const Values& constants) override;
  KernelContract contractOf(const Instance& instance) override;
  KernelContract headerOf(const Instance& instance) override;
  PredicateScope scopeOf(const Instance& instance) override;
  std::optional<Storage> storageOf(const std::string& type) override { return program_.storageOf(type); }
  std::vector<std::string> expand(const std::vector<Expr>& types) override { return program_.expand(types); }

  // `constants` has `arch` and each specialized dimension. They must meet the instance's contract.
  SpecializedKernel specialize(const Instance& instance, const Values& constants);

  // An op's reference, with all of its checks left in. It must not outlive the compiler.
  SpecializedKernel reference(const ast::Op& op, const TypeNames& types, ReferencePart part);

  // The first type error of each of the file's declarations, over all of its instances. Without `withKernels`, only
  // the signatures of its kernels are checked. It gives up after a few dozen.
  std::vector<Diagnostic> check(const std::string& path, bool withKernels = true);

 private:
  struct State;

  const Program& program_;
  std::unique_ptr<State> state_;
};

}  // namespace tenon
