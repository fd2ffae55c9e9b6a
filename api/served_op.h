// An op of a context: its own copy of its sources, its kernels, and a `TypedOp` for each set of types that was asked
// for.
#pragma once

#include "api/description.h"
#include "api/environment.h"
#include "api/tensors.h"
#include "runtime/jit.h"

namespace tenon::api {

class TypedOp;

// Any number of threads may use it.
class ServedOp {
 public:
  // `table` was read from `sources`.
  ServedOp(Environment& environment, std::unique_ptr<Sources> sources, RouteTable table, bool isBatchInvariant);
  ~ServedOp();

  Environment& environment() const { return environment_; }
  const Sources& sources() const { return *sources_; }
  const Op& op() const { return loaded_->op(); }
  Jit& jit() { return jit_; }

  const tenon_signature& signature() const { return description_.signature(); }

  // By operand, for those tensors that have a type which it takes.
  TypeNames typesOf(const TensorList& tensors) const;
  // Refuses a type that no kernel takes in its place.
  TypedOp& typedFor(const TensorList& tensors);
  // The name may be in any case.
  std::optional<Storage> storageOf(const char* type) const;

 private:
  Environment& environment_;
  std::unique_ptr<Sources> sources_;
  std::unique_ptr<LoadedOp> loaded_;
  Jit jit_;
  Description description_{op(), *sources_};
  std::vector<std::vector<std::string>> choices_;  // the types of each parameter, over all routes
  std::mutex mutex_;
  std::map<std::vector<int>, std::unique_ptr<TypedOp>> typed_;  // by the indices of those choices
};

}  // namespace tenon::api
