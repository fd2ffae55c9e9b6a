// Packs and unpacks through a second allocation that lasts for the call.
#include "integrations/ggml/storage.h"

namespace tenon::ggml {
namespace {

std::string packedType(const Tensor& tensor) { return std::string(tensor.type) + "_packed"; }

// "pack" for all matrices of the tensor.
Request packing(const Tensor& tensor) {
  const std::vector shape(tensor.extents.rbegin(), tensor.extents.rend());
  return {"pack", {{std::string(tensor.type), shape}, {packedType(tensor), shape}}};
}

}  // namespace

int64_t Storage::packedBytes(const Tensor& tensor) const {
  if (tensor.op != "NONE" || tensor.base != nullptr || tensor.values() == 0 || !tensor.isDense()) return 0;
  const Request request = packing(tensor);
  const std::vector<tenon_tensor> tensors = request.tensors();
  if (context_.refusal(request.op, tensors)) return 0;
  const auto bytes = static_cast<int64_t>(context_.bytesOf(tensors[1]));
  // Padding can multiply a thin matrix. Floats get no room at all: at allocation they may as well be a cache of keys.
  const int64_t stored = tensor.denseBytes();
  return bytes <= (tensor.blockValues > 1 ? stored + stored / 2 : stored) ? bytes : 0;
}

int64_t Storage::extraBytes(const Tensor& tensor) const {
  if (tensor.blockValues == 1) return 0;
  return std::max<int64_t>(packedBytes(tensor) - tensor.denseBytes(), 0);
}

void Storage::convert(bool packs, const Tensor& tensor, std::byte* stored) {
  const Request request = packing(tensor);
  std::vector<tenon_tensor> tensors = request.tensors();
  tensors[0].data = stored;
  tensors[1].data = tensor.data;
  auto options = sized<tenon_launch_options>();
  options.stream = stream_->handle();
  packs ? context_.run("pack", tensors, options) : context_.run("unpack", {tensors[1], tensors[0]}, options);
}

Memory Storage::unpacked(const Tensor& tensor) {
  Memory stored = hardware_.allocate(tensor.denseBytes());
  convert(/*packs=*/false, tensor, stored.get());
  return stored;
}

void Storage::write(const Tensor& tensor, const void* from, int64_t offset, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!tensor.isWeights || bytes != tensor.denseBytes() || packedBytes(tensor) == 0) {
    unpack(tensor);
    upload(tensor.data + offset, from, bytes);
    return;
  }
  const Memory stored = hardware_.allocate(bytes);
  stream_->copy(stored.get(), from, bytes);
  convert(/*packs=*/true, tensor, stored.get());
  stream_->wait();
  if (packed_.insert(tensor.data).second) ++generation_;
}

void Storage::fill(const Tensor& tensor, uint8_t value, int64_t offset, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  unpack(tensor);
  stream_->fill(tensor.data + offset, value, bytes);
  stream_->wait();
}

void Storage::read(const Tensor& tensor, void* to, int64_t offset, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const Memory stored = isPacked(tensor) ? unpacked(tensor.root()) : nullptr;
  stream_->copy(to, (stored ? stored.get() + tensor.offset : tensor.data) + offset, bytes);
  stream_->wait();
}

void Storage::upload(std::byte* to, const void* from, size_t bytes) {
  stream_->copy(to, from, bytes);
  stream_->wait();
}

void Storage::clear(std::byte* data, uint8_t value, size_t bytes) {
  forget(data, bytes);
  stream_->fill(data, value, bytes);
  stream_->wait();
}

void Storage::forget(const std::byte* data, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t before = packed_.size();
  packed_.erase(packed_.lower_bound(data), packed_.lower_bound(data + bytes));
  if (packed_.size() != before) ++generation_;
}

bool Storage::isPacked(const Tensor& tensor) const {
  const std::scoped_lock lock(mutex_);
  return tensor.root().values() > 0 && packed_.contains(tensor.root().data);
}

void Storage::unpack(const Tensor& tensor) {
  const std::scoped_lock lock(mutex_);
  if (!isPacked(tensor)) return;
  const Tensor& root = tensor.root();
  upload(root.data, unpacked(root).get(), root.denseBytes());
  packed_.erase(root.data);
  ++generation_;
}

std::optional<Request> Storage::withPacked(Request request) const {
  for (Operand& operand : request.operands) {
    if (operand.tensor == nullptr || !isPacked(*operand.tensor)) continue;
    const Operand whole = operand.tensor->root();
    if (operand.offset != 0 || operand.shape != whole.shape || operand.strides != whole.strides) return std::nullopt;
    operand.format = packedType(*operand.tensor);
    operand.strides.clear();
  }
  return request;
}

}  // namespace tenon::ggml
