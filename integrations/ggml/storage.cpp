// Packs and unpacks through a second copy that lasts for the call.
#include "integrations/ggml/storage.h"

#include <algorithm>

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

const Storage::Packed* Storage::packedIn(const std::byte* data, size_t bytes) const {
  const auto after = packed_.lower_bound(data + bytes);
  if (bytes == 0 || after == packed_.begin()) return nullptr;
  const auto& [start, packed] = *std::prev(after);
  return start + packed.bytes > data ? &packed : nullptr;
}

// ggml has left no room for it, so a full device must not be an error.
Memory Storage::secondCopy(const Tensor& tensor) {
  try {
    return hardware_.allocate(tensor.denseBytes());
  } catch (const std::exception&) {
    return hardware_.allocateOnHost(tensor.denseBytes());
  }
}

void Storage::convert(bool packs, const Tensor& tensor, std::byte* stored) {
  const Request request = packing(tensor);
  std::vector<tenon_tensor> tensors = request.tensors();
  tensors[0].data = hardware_.forKernels(stored);
  tensors[1].data = hardware_.forKernels(tensor.data);
  auto options = sized<tenon_launch_options>();
  options.stream = stream_->handle();
  packs ? context_.run("pack", tensors, options) : context_.run("unpack", {tensors[1], tensors[0]}, options);
  stream_->wait();
}

Memory Storage::unpacked(const Tensor& tensor) {
  Memory stored = secondCopy(tensor);
  convert(/*packs=*/false, tensor, stored.get());
  return stored;
}

void Storage::write(const Tensor& tensor, const void* from, int64_t offset, int64_t bytes) {
  const int64_t room = tensor.isWeights && bytes == tensor.denseBytes() ? packedBytes(tensor) : 0;
  if (room == 0) {
    unpack(tensor);
    upload(tensor.data + offset, from, bytes);
    return;
  }
  const int64_t extent = std::max(room, bytes);
  if (!isPacked(tensor)) unpack(tensor.data, extent);
  const std::scoped_lock lock(mutex_);
  const Memory stored = secondCopy(tensor);
  upload(stored.get(), from, bytes);
  convert(/*packs=*/true, tensor, stored.get());
  if (packed_.try_emplace(tensor.data, Packed{tensor, extent}).second) ++generation_;
}

void Storage::fill(const Tensor& tensor, uint8_t value, int64_t offset, int64_t bytes) {
  unpack(tensor);
  stream_->fill(tensor.data + offset, value, bytes);
  stream_->wait();
}

void Storage::read(const Tensor& tensor, void* to, int64_t offset, int64_t bytes) {
  if (!isPacked(tensor)) unpack(tensor);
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
  const Tensor& root = tensor.root();
  const std::scoped_lock lock(mutex_);
  const auto found = packed_.find(root.data);
  if (found == packed_.end()) return false;
  const Tensor& packed = found->second.tensor;
  return packed.type == root.type && packed.extents == root.extents && root.isDense();
}

bool Storage::touchesPacked(const Tensor& tensor) const {
  const Tensor& root = tensor.root();
  const std::scoped_lock lock(mutex_);
  return root.data != nullptr && packedIn(root.data, root.spanBytes()) != nullptr;
}

void Storage::unpack(const Tensor& tensor) { unpack(tensor.root().data, tensor.root().spanBytes()); }

void Storage::unpack(const std::byte* data, size_t bytes) {
  if (const std::scoped_lock lock(mutex_); packedIn(data, bytes) == nullptr) return;
  const std::scoped_lock turn(turn_);
  const std::scoped_lock alone(forms_);
  const std::scoped_lock lock(mutex_);
  while (const Packed* packed = packedIn(data, bytes)) {
    const Tensor tensor = packed->tensor;
    upload(tensor.data, unpacked(tensor).get(), tensor.denseBytes());
    packed_.erase(tensor.data);
    ++generation_;
  }
}

std::shared_lock<std::shared_mutex> Storage::keepForms() {
  const std::scoped_lock turn(turn_);
  return std::shared_lock(forms_);
}

std::optional<Request> Storage::withPacked(Request request) const {
  for (Operand& operand : request.operands) {
    if (operand.tensor == nullptr) continue;
    const Tensor& tensor = *operand.tensor;
    const bool willBePacked =
        tensor.data == nullptr && tensor.isWeights && operand.role == Operand::Role::Stable && packedBytes(tensor) > 0;
    if (!willBePacked && !touchesPacked(tensor)) continue;
    if (!willBePacked && !isPacked(tensor)) return std::nullopt;
    const Operand whole = tensor.root();
    const bool isWhole = operand.offset == 0 && operand.shape == whole.shape && operand.strides == whole.strides;
    if (!isWhole && std::ranges::count(operand.shape, 0) == 0) return std::nullopt;
    operand.format = packedType(*operand.tensor);
    operand.strides.clear();
  }
  return request;
}

}  // namespace tenon::ggml
