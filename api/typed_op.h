// An op with one type for each parameter. It takes a request from the caller's tensors to its launches.
#pragma once

#include "api/ready_routes.h"
#include "api/served_op.h"

namespace tenon::api {

// A request that has found its route. It lives on the stack, and allocates nothing.
struct Routed {
  Routed() {}  // NOLINT(modernize-use-equals-default): that would clear the frame
  Arguments arguments;
  Frame frame;
  Choice choice;
  llvm::SmallVector<int64_t, 256> numbers;  // of the candidate's schedule
  RouteKey key;
};

// The kernels of a routed request, which outlive it.
struct Wanted {
  RouteKey key;
  std::vector<Variant> variants;
};

// Any number of threads may use it.
class TypedOp {
 public:
  // `types` are complete.
  TypedOp(ServedOp& served, const TypeNames& types);

  const Op& op() const { return served_.op(); }

  // False if no route takes it. For a request that launches nothing, it fills in no numbers and no key.
  bool tryRoute(const TensorList& tensors, bool isForLaunch, Routed& routed);
  // Throws the refusal, with its reasons only if someone is to read them.
  void route(const TensorList& tensors, bool isForLaunch, bool wantsReasons, Routed& routed);
  // The text lives as long as this object.
  const std::string& describe(const Candidate& candidate);

  Wanted wantedBy(const Routed& routed) const;
  // Those of their kernels that are not loaded, once each. Throws if there are any, and the context is frozen.
  std::vector<Variant> listMissing(std::span<const Wanted> wanted) const;
  std::vector<std::shared_ptr<const Workers::Job>> startLoading(std::span<const Variant> variants);
  // Loads their kernels, on this thread and on the workers, and makes them ready to launch.
  void prepare(std::span<const Wanted> wanted);

  void launch(const TensorList& tensors, const tenon_launch_options& options, bool wantsReasons);

 private:
  void checkWorkspace(const Routed& routed, const tenon_launch_options& options) const;
  const LoadedRoute& readyFor(const Routed& routed);

  ServedOp& served_;
  Environment& environment_;
  Dispatcher dispatcher_;
  RequestForm form_;
  ReadyRoutes ready_;
  std::mutex mutex_;  // for the descriptions
  std::map<const Candidate*, std::string> descriptions_;
};

}  // namespace tenon::api
