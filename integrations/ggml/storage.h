// The contents of tensors on one device. Weights lie packed there, and ggml sees them only as they are stored.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "integrations/ggml/hardware.h"
#include "integrations/ggml/request.h"

namespace tenon::ggml {

// Any thread may make any call. Each has ended on the device when it returns.
class Storage {
 public:
  Storage(Hardware& hardware, const Context& context)
      : hardware_(hardware), context_(context), stream_(hardware.makeStream()) {}

  // What an allocation of the tensor must have, beyond its stored bytes, in case it is packed.
  int64_t extraBytes(const Tensor& tensor) const;

  // Weights that arrive whole are packed.
  void write(const Tensor& tensor, const void* from, int64_t offset, int64_t bytes);
  void fill(const Tensor& tensor, uint8_t value, int64_t offset, int64_t bytes);
  void read(const Tensor& tensor, void* to, int64_t offset, int64_t bytes);
  // For memory that is no tensor's, or whose tensors are gone.
  void upload(std::byte* to, const void* from, size_t bytes);
  void clear(std::byte* data, uint8_t value, size_t bytes);
  void forget(const std::byte* data, size_t bytes);

  // Whether its root was packed with this very type and shape.
  bool isPacked(const Tensor& tensor) const;
  // Whether its root shares any memory with packed weights.
  bool touchesPacked(const Tensor& tensor) const;
  // For a use that needs the stored form of all that lies there. It stays so. These wait for running graphs.
  void unpack(const Tensor& tensor);
  void unpack(const std::byte* data, size_t bytes);

  // Nothing is unpacked while a graph holds this. Its thread must not write, read or unpack a tensor meanwhile.
  std::shared_lock<std::shared_mutex> keepForms();
  // Changes whenever the form of a tensor does.
  uint64_t generation() const { return generation_; }

  // The request with its packed operands in their form; none if it takes only a part of one. Weights that have no
  // memory yet get the form that they will have.
  std::optional<Request> withPacked(Request request) const;

 private:
  struct Packed {
    Tensor tensor;  // only its type, shape and address count
    int64_t bytes;
  };

  // 0 if it is never packed.
  int64_t packedBytes(const Tensor& tensor) const;
  // Any of those that share memory with the range, or null. The caller holds `mutex_`.
  const Packed* packedIn(const std::byte* data, size_t bytes) const;
  Memory secondCopy(const Tensor& tensor);
  void convert(bool packs, const Tensor& tensor, std::byte* stored);
  Memory unpacked(const Tensor& tensor);

  Hardware& hardware_;
  const Context& context_;
  std::unique_ptr<Stream> stream_;
  // These three are taken in this order. A thread that waits to unpack holds the first, so that no new graph starts.
  std::mutex turn_;
  std::shared_mutex forms_;
  mutable std::recursive_mutex mutex_;
  std::map<const std::byte*, Packed> packed_;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace tenon::ggml
