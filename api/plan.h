// A typed op, with the kernels of a range of its requests compiled ahead.
#pragma once

#include "api/context.h"
#include "api/typed_op.h"

namespace tenon::api {

class Plan {
 public:
  // Throws the refusal of the request itself. A smaller one that is refused is passed over.
  Plan(std::shared_ptr<Context> context, TypedOp& typed, const TensorList& tensors, const tenon_plan_options& options);

  Context& context() const { return *context_; }
  TypedOp& typed() const { return typed_; }
  uint64_t workspaceBytes() const { return workspaceBytes_; }
  // A negative time has no limit.
  void wait(int64_t milliseconds) const;

 private:
  std::shared_ptr<Context> context_;
  TypedOp& typed_;
  uint64_t workspaceBytes_ = 0;
  std::vector<Wanted> wanted_;
  std::vector<std::shared_ptr<const Workers::Job>> jobs_;
};

}  // namespace tenon::api
