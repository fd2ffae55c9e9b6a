// A plan covers every smaller count of tokens. The other ways in which a request's kernels change are listed here.
#include "integrations/ggml/forecast.h"

#include <algorithm>
#include <span>

#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

// llama.cpp lengthens its view of a cache in such steps.
constexpr int64_t kLeastKeys = 256;
constexpr int64_t kMostCandidates = 1 << 18;

// Sets the extents that the op's signature gives that name.
Request withExtent(Request request, const tenon_signature& op, std::string_view name, int64_t extent) {
  for (size_t i = 0; i < request.operands.size(); ++i) {
    std::vector<int64_t>& shape = request.operands[i].shape;
    const tenon_parameter& parameter = *op.parameters[i];
    for (size_t back = 1; back <= std::min<size_t>(parameter.ndim, shape.size()); ++back) {
      if (name == parameter.extents[parameter.ndim - back] && shape[shape.size() - back] > 0)
        shape[shape.size() - back] = extent;
    }
  }
  return request;
}

Request withSlices(Request request, const tenon_signature& op, int64_t slices) {
  for (size_t i = 0; i < request.operands.size(); ++i) {
    std::vector<int64_t>& shape = request.operands[i].shape;
    for (int64_t& extent : std::span(shape).first(std::max<int64_t>(std::ssize(shape) - op.parameters[i]->ndim, 0)))
      extent = std::min(extent, slices);
  }
  return request;
}

// Fewer sequences may have the tokens of all, and each then has more of the GPU.
Requests attentionsLike(const Request& request, const tenon_signature& op) {
  const std::vector<int64_t>& q = request.operands[0].shape;
  const int64_t keys = request.operands[1].shape[2];
  const char* valuesAxis = request.operands[5].scalar == 0 ? "A" : "B";
  Requests requests;
  for (int64_t slices = q[0]; slices > 0; slices = slices * 7 / 8) {
    const int64_t tokens = q[0] * q[1] / slices;
    Request& each = requests.emplace_back(
        withExtent(withExtent(withSlices(request, op, slices), op, "T", tokens), op, "P", tokens));
    each.operands[6].strides.clear();  // or the longer slices of y would overlap
    if (each.operands.size() == op.count) each.operands.back().scalar = slices;
  }
  for (const Request& whole : Requests(requests)) {
    for (int64_t fewer = kLeastKeys; fewer < keys; fewer *= 2) {
      Request& each = requests.emplace_back(withExtent(withExtent(whole, op, "S", fewer), op, valuesAxis, fewer));
      each.operands[3].shape.back() = std::min(each.operands[3].shape.back(), fewer);
    }
  }
  return requests;
}

// The ops that treat each value alike have the tokens in their rows, and other kernels for short ones.
Requests requestsLike(const Request& request, const tenon_signature& op) {
  if (request.op == std::string_view("attention")) return attentionsLike(request, op);
  Requests requests{request, withSlices(request, op, 1)};
  if (std::ranges::count(std::to_array<std::string_view>({"binary", "copy", "scale", "unary"}), request.op) == 0)
    return requests;
  const int64_t length = request.operands.front().shape.back();
  for (Request each : Requests(requests)) {
    for (const int64_t shorter : {256, 8}) {
      for (Operand& view : each.operands) {
        if (!view.shape.empty()) view.shape.back() = std::min(view.shape.back(), shorter);
      }
      if (shorter < length) requests.push_back(each);
    }
  }
  return requests;
}

// Shifting a context turns the keys where they lie, or through f32 if they are quantized.
Requests shiftsOf(const Request& attention) {
  const Operand& keys = attention.operands[1];
  const int64_t head = keys.shape.back();
  const Operand stored(keys.format, {1, 1, head});
  const Operand wide(keys.blockValues > 1 ? "f32" : keys.format, {1, 1, head});
  const Operand merged(wide.format, {1, 1, head * kLeastKeys});
  return {
      {"copy", {merged, merged}},
      {"copy", {stored, wide}},
      {"copy", {wide, stored}},
      {"rope", {wide, {"i32", {1}}, {"f32", {head / 2}}, {"f32", {0}}, Operand::ofInt(0), Operand::ofFloat(1), wide}}};
}

// Each request to a server may keep another number of candidates, up to the whole vocabulary.
Requests samplingsLike(const Request& request) {
  Requests requests;
  const int64_t length = request.operands.front().shape.back();
  for (int64_t other = 1; other <= kMostCandidates; other += std::max<int64_t>(other / 2, 1)) {
    for (Operand& view : requests.emplace_back(request).operands) {
      if (view.shape.empty() || view.shape.back() != length) continue;
      view.shape.back() = other;
      view.strides.clear();
    }
  }
  return requests;
}

// What penalties and a dynamic temperature need beyond the default samplers.
Requests optionalSamplers() {
  const Operand row("f32", {1, 1, kMostCandidates});
  Requests requests{{"copy", {{"i32", row.shape}, row}}};
  for (const char* op : {"SUB", "MUL", "DIV", "LOG", "EXP", "STEP"}) {
    const Tensor node{.op = op};
    const Formula formula = formulaOf(node);
    const Operand function = Operand::ofInt(formula.function);
    if (isUnary(node)) requests.push_back({"unary", {row, function, row}});
    for (const Operand& other : {row, Operand("f32", {1, 1, 1})})
      requests.push_back({"binary", {row, other, Operand::ofInt(formula.operation), row, function}});
  }
  return requests;
}

}  // namespace

Forecast::~Forecast() {
  {
    const std::scoped_lock lock(mutex_);
    waiting_.clear();
  }
  join();
}

// A graph samples in what follows its last product, if it draws from cumulative sums there.
void Forecast::add(const Requests& graph) {
  const auto isProduct = [](const Request& each) {
    return std::string_view(each.op).ends_with("mul_mat") || each.op == std::string_view("norm_mul_mats");
  };
  const auto tail = std::find_if(graph.rbegin(), graph.rend(), isProduct).base();
  const bool samples =
      std::any_of(tail, graph.end(), [](const Request& each) { return each.op == std::string_view("cumsum"); });
  const auto addNew = [&](const Requests& requests) {
    for (const Request& each : requests) {
      if (seen_.insert(each.fingerprint()).second) enqueue(each);
    }
  };
  for (auto request = graph.begin(); request != graph.end(); ++request) {
    if (!seen_.insert(request->fingerprint()).second) continue;
    for (Request& each : requestsLike(*request, context_.signature(request->op))) enqueue(std::move(each));
    if (samples && request >= tail) addNew(samplingsLike(*request));
    if (request->op == std::string_view("attention")) addNew(shiftsOf(*request));
  }
  for (const Request& each : samples ? optionalSamplers() : Requests()) addNew(samplingsLike(each));
}

void Forecast::enqueue(Request request) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back(std::move(request));
  if (working_ >= std::max(std::thread::hardware_concurrency(), 1U)) return;
  threads_.emplace_back([this] { work(); });
  ++working_;
}

void Forecast::work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const Request request = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      const std::vector<tenon_tensor> tensors = request.tensors();
      if (!context_.refusal(request.op, tensors))
        context_.plan(request.op, tensors, context_.signature(request.op).tokens);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = failure;
  }
  --working_;
}

void Forecast::join() {
  for (std::thread& each : std::exchange(threads_, {})) each.join();
}

void Forecast::wait() {
  join();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace tenon::ggml
