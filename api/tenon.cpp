// The functions of <tenon/tenon.h>. Each checks its pointers, and lets no exception out.
#include <tenon/tenon.h>

#include <llvm/Support/ErrorHandling.h>

#include "api/plan.h"
#include "api/shapes.h"

namespace api = tenon::api;

struct tenon_context {
  std::shared_ptr<api::Context> shared;  // with its plans
};

struct tenon_plan : api::Plan {
  using Plan::Plan;
};

namespace {

// This library's own copy of LLVM would otherwise print, and end the process.
void installHandlers() {
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { throw api::Problem(TENON_INTERNAL_ERROR, reason); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
}

template <class Work>
tenon_status guard(tenon_error** error, Work work) noexcept {
  if (error != nullptr) *error = nullptr;
  try {
    work();
    return TENON_OK;
  } catch (...) {
    return api::reportCurrent(error);
  }
}

// For the calls that route a request, on a context that may be null.
template <class Work>
tenon_status guardRequest(api::Context* context, tenon_error** error, Work work) noexcept {
  const tenon_status status = guard(error, work);
  if (status == TENON_REFUSED) ++context->environment().refusals;
  return status;
}

api::Context* sharedOf(tenon_context* context) { return context != nullptr ? context->shared.get() : nullptr; }

api::Context& contextOf(tenon_context* context) { return api::required(sharedOf(context), "context"); }

api::TypedOp& findTyped(tenon_context* context, const char* op, const api::TensorList& tensors) {
  return contextOf(context).find(&api::required(op, "op")).typedFor(tensors);
}

tenon_launch_options readLaunch(const tenon_launch_options* options) {
  return api::readOptions(options, "tenon_launch_options", TENON_LAUNCH_DEPENDENT);
}

}  // namespace

const char* tenon_version() { return TENON_VERSION; }

void tenon_error_destroy(tenon_error* error) { api::destroy(error); }

tenon_status tenon_context_create(const tenon_context_options* options, tenon_context** context, tenon_error** error) {
  return guard(error, [&] {
    api::required(context, "context") = nullptr;
    static std::once_flag once;
    std::call_once(once, installHandlers);
    constexpr uint64_t kFlags = TENON_SIMULATE | TENON_BATCH_INVARIANT | TENON_NO_CACHE | TENON_PRECOMPILE;
    *context =
        new tenon_context{std::make_shared<api::Context>(api::readOptions(options, "tenon_context_options", kFlags))};
  });
}

void tenon_context_destroy(tenon_context* context) {
  if (context != nullptr) context->shared->environment().closeLog();
  delete context;
}

tenon_status tenon_load(tenon_context* context, const char* path, const char* text, tenon_error** error) {
  return guard(error, [&] { contextOf(context).load(&api::required(path, "path"), text); });
}

tenon_status tenon_copy_loads(tenon_context* context, tenon_context* source, tenon_error** error) {
  return guard(error, [&] { contextOf(context).copyLoads(api::required(sharedOf(source), "source")); });
}

tenon_status tenon_set_interrupt(tenon_context* context, int32_t (*function)(void*), void* data, tenon_error** error) {
  return guard(error, [&] {
    std::function<bool()>& isInterrupted = contextOf(context).environment().isInterrupted;
    isInterrupted = nullptr;
    if (function != nullptr) isInterrupted = [function, data] { return function(data) != 0; };
  });
}

tenon_status tenon_freeze(tenon_context* context, int32_t frozen, tenon_error** error) {
  return guard(error, [&] { contextOf(context).environment().isFrozen = frozen != 0; });
}

tenon_status tenon_read_counters(tenon_context* context, tenon_counters* counters, tenon_error** error) {
  return guard(error, [&] {
    api::writeStruct(api::required(counters, "counters"), contextOf(context).counters(), "tenon_counters");
  });
}

tenon_status tenon_tensor_bytes(tenon_context* context, const tenon_tensor* tensor, uint64_t* bytes,
                                tenon_error** error) {
  return guard(error, [&] {
    const api::TensorList one(&api::required(tensor, "tensor"), 1);
    api::required(bytes, "bytes") = api::denseBytes(one[0], contextOf(context).storageOf(one[0]));
  });
}

tenon_status tenon_list_ops(tenon_context* context, const char* const** names, tenon_error** error) {
  return guard(error, [&] { api::required(names, "names") = contextOf(context).listOps(); });
}

tenon_status tenon_describe_op(tenon_context* context, const char* op, const tenon_signature** signature,
                               tenon_error** error) {
  return guard(error, [&] {
    api::required(signature, "signature") = &contextOf(context).find(&api::required(op, "op")).signature();
  });
}

tenon_status tenon_infer_shape(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                               size_t index, int64_t* shape, int32_t* ndim, tenon_error** error) {
  static_assert(TENON_MAX_SHAPE == tenon::kMaxRank);
  return guard(error, [&] {
    const std::vector<int64_t> inferred =
        api::inferShape(contextOf(context).find(&api::required(op, "op")), {tensors, count}, index);
    api::required(ndim, "ndim") = static_cast<int32_t>(inferred.size());
    std::ranges::copy(inferred, &api::required(shape, "shape"));
  });
}

tenon_status tenon_supports(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                            tenon_route* route, tenon_error** error) {
  return guardRequest(sharedOf(context), error, [&] {
    const api::TensorList list(tensors, count);
    api::TypedOp& typed = findTyped(context, op, list);
    api::Routed routed;
    typed.route(list, /*isForLaunch=*/false, /*wantsReasons=*/error != nullptr, routed);
    if (route == nullptr) return;
    const tenon::Choice& choice = routed.choice;
    const auto workspace = static_cast<uint64_t>(choice.launchesNothing() ? 0 : choice.workspaceBytes);
    api::writeStruct(*route, {0, typed.describe(*choice.candidate).c_str(), workspace}, "tenon_route");
  });
}

tenon_status tenon_plan_create(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                               const tenon_plan_options* options, tenon_plan** plan, tenon_error** error) {
  return guardRequest(sharedOf(context), error, [&] {
    api::required(plan, "plan") = nullptr;
    const tenon_plan_options read = api::readOptions(options, "tenon_plan_options", TENON_PLAN_BACKGROUND);
    const api::TensorList list(tensors, count);
    api::TypedOp& typed = findTyped(context, op, list);
    *plan = new tenon_plan(context->shared, typed, list, read);
  });
}

void tenon_plan_destroy(tenon_plan* plan) { delete plan; }

tenon_status tenon_plan_wait(const tenon_plan* plan, int64_t milliseconds, tenon_error** error) {
  return guard(error, [&] { api::required(plan, "plan").wait(milliseconds); });
}

uint64_t tenon_plan_workspace_bytes(const tenon_plan* plan) { return plan != nullptr ? plan->workspaceBytes() : 0; }

tenon_status tenon_launch(const tenon_plan* plan, const tenon_tensor* tensors, size_t count,
                          const tenon_launch_options* options, tenon_error** error) {
  return guardRequest(plan != nullptr ? &plan->context() : nullptr, error, [&] {
    api::required(plan, "plan")
        .typed()
        .launch({tensors, count}, readLaunch(options), /*wantsReasons=*/error != nullptr);
  });
}

tenon_status tenon_run(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                       const tenon_launch_options* options, tenon_error** error) {
  return guardRequest(sharedOf(context), error, [&] {
    const api::TensorList list(tensors, count);
    findTyped(context, op, list).launch(list, readLaunch(options), /*wantsReasons=*/error != nullptr);
  });
}
