// Owners and exceptions over <tenon/tenon.h>, which documents each call. It needs C++17.
#ifndef TENON_TENON_HPP
#define TENON_TENON_HPP

#include <chrono>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <tenon/tenon.h>
#include <utility>
#include <vector>

namespace tenon {
inline namespace v1 {

class Exception : public std::runtime_error {
 public:
  // Takes over the error.
  explicit Exception(tenon_error* error) : std::runtime_error(error->message), error_(error, tenon_error_destroy) {}

  tenon_status status() const { return error_->status; }
  const tenon_failure* failures() const { return error_->failures; }

 private:
  std::shared_ptr<tenon_error> error_;
};

// One of the API's structs, with its size set and all else zero.
template <class Struct>
Struct sized() {
  Struct result{};
  result.size = sizeof result;
  return result;
}

// It points at `format`, `shape` and `strides`, which must outlive it.
template <class Shape>
tenon_tensor tensor(const void* data, const char* format, const Shape& shape, const int64_t* strides = nullptr) {
  auto result = sized<tenon_tensor>();
  result.data = const_cast<void*>(data);
  result.ndim = static_cast<int32_t>(std::size(shape));
  result.shape = std::data(shape);
  result.strides = strides;
  result.format = format;
  return result;
}

inline tenon_tensor scalar(const void* value, const char* type) {
  return tensor(value, type, std::initializer_list<int64_t>());
}

// A parameter that takes a request's tensors as a braced list, an array or a vector.
class Tensors {
 public:
  Tensors(const std::initializer_list<tenon_tensor>& list) : data(std::data(list)), count(list.size()) {}
  template <class Range>
  Tensors(const Range& range) : data(std::data(range)), count(std::size(range)) {}

  const tenon_tensor* data;
  size_t count;
};

namespace detail {

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  tenon_error* error = nullptr;
  if (function(arguments..., &error) != TENON_OK) throw Exception(error);
}

// Gives the error if it has the status `expected`, and throws any other.
template <class Function, class... Arguments>
std::optional<Exception> attempt(tenon_status expected, Function function, Arguments... arguments) {
  tenon_error* error = nullptr;
  const tenon_status status = function(arguments..., &error);
  if (status == TENON_OK) return std::nullopt;
  if (status != expected) throw Exception(error);
  return Exception(error);
}

}  // namespace detail

class Plan {
 public:
  // Takes over the plan.
  explicit Plan(tenon_plan* plan) : plan_(plan, tenon_plan_destroy) {}

  tenon_plan* get() const { return plan_.get(); }
  uint64_t workspaceBytes() const { return tenon_plan_workspace_bytes(get()); }
  // False if the time ran out.
  bool wait(std::chrono::milliseconds limit = std::chrono::milliseconds(-1)) const {
    return !detail::attempt(TENON_NOT_READY, tenon_plan_wait, get(), limit.count());
  }
  void launch(Tensors tensors, const tenon_launch_options& options = sized<tenon_launch_options>()) const {
    detail::call(tenon_launch, get(), tensors.data, tensors.count, &options);
  }

 private:
  std::unique_ptr<tenon_plan, void (*)(tenon_plan*)> plan_;
};

class Context {
 public:
  explicit Context(const tenon_context_options& options = sized<tenon_context_options>()) {
    tenon_context* context = nullptr;
    detail::call(tenon_context_create, &options, &context);
    context_.reset(context);
  }

  tenon_context* get() const { return context_.get(); }
  void load(const char* path, const char* text = nullptr) { detail::call(tenon_load, get(), path, text); }
  void copyLoads(const Context& source) { detail::call(tenon_copy_loads, get(), source.get()); }
  void freeze(bool frozen = true) { detail::call(tenon_freeze, get(), frozen ? 1 : 0); }

  tenon_counters counters() const {
    auto result = sized<tenon_counters>();
    detail::call(tenon_read_counters, get(), &result);
    return result;
  }

  uint64_t bytesOf(const tenon_tensor& dense) const {
    uint64_t bytes = 0;
    detail::call(tenon_tensor_bytes, get(), &dense, &bytes);
    return bytes;
  }

  // These two live as long as the context.
  std::vector<std::string_view> ops() const {
    const char* const* names = nullptr;
    detail::call(tenon_list_ops, get(), &names);
    std::vector<std::string_view> result;
    for (; *names != nullptr; ++names) result.emplace_back(*names);
    return result;
  }

  const tenon_signature& signature(const char* op) const {
    const tenon_signature* result = nullptr;
    detail::call(tenon_describe_op, get(), op, &result);
    return *result;
  }

  std::vector<int64_t> inferShape(const char* op, Tensors tensors, size_t index) const {
    int64_t shape[TENON_MAX_SHAPE];
    int32_t ndim = 0;
    detail::call(tenon_infer_shape, get(), op, tensors.data, tensors.count, index, shape, &ndim);
    return {shape, shape + ndim};
  }

  // None if the request is supported.
  std::optional<Exception> refusal(const char* op, Tensors tensors) const {
    return detail::attempt(TENON_REFUSED, tenon_supports, get(), op, tensors.data, tensors.count, nullptr);
  }

  // Throws a refusal.
  tenon_route route(const char* op, Tensors tensors) const {
    auto result = sized<tenon_route>();
    detail::call(tenon_supports, get(), op, tensors.data, tensors.count, &result);
    return result;
  }

  Plan plan(const char* op, Tensors tensors, const char* varying = nullptr, uint64_t flags = 0) const {
    auto options = sized<tenon_plan_options>();
    options.flags = flags;
    options.varying = varying;
    tenon_plan* made = nullptr;
    detail::call(tenon_plan_create, get(), op, tensors.data, tensors.count, &options, &made);
    return Plan(made);
  }

  void run(const char* op, Tensors tensors, const tenon_launch_options& options = sized<tenon_launch_options>()) const {
    detail::call(tenon_run, get(), op, tensors.data, tensors.count, &options);
  }

 private:
  std::unique_ptr<tenon_context, void (*)(tenon_context*)> context_{nullptr, tenon_context_destroy};
};

}  // namespace v1
}  // namespace tenon

#endif
