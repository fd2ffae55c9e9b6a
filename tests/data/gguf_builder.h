// Builds small GGUF files for tests, also wrong ones.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tools/data/tensor.h"

namespace tenon {

// The bytes of the numbers, one after the other.
template <class... Numbers>
std::string pack(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

class GgufBuilder {
 public:
  // `alignment` places the data; a file that departs from 32 must also say so in its metadata.
  explicit GgufBuilder(uint32_t version = 3, size_t alignment = 32) : version_(version), alignment_(alignment) {}

  static std::string string(std::string_view text) { return pack(uint64_t{text.size()}).append(text); }
  static std::string array(uint32_t type, uint64_t count, const std::string& items) {
    return pack(type, count) + items;
  }

  GgufBuilder& metadata(std::string_view key, uint32_t type, const std::string& value) {
    metadata_ += string(key) + pack(type) + value;
    ++metadataCount_;
    return *this;
  }

  GgufBuilder& tensor(std::string_view name, const HostTensor& tensor) {
    pad(data_);
    entry(name, tensor.shape, tensor.format->ggmlType.value_or(UINT32_MAX), data_.size());
    data_.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
    return *this;
  }

  // Lists a tensor and adds no data. `shape` is row-major.
  GgufBuilder& entry(std::string_view name, const Shape& shape, uint32_t type, uint64_t offset) {
    entries_ += string(name) + pack(static_cast<uint32_t>(shape.size()));
    for (size_t axis = shape.size(); axis-- > 0;) entries_ += pack(shape[axis]);
    entries_ += pack(type, offset);
    ++tensorCount_;
    return *this;
  }

  // Ends with the last tensor's last byte.
  std::string bytes() const {
    std::string header = "GGUF" + pack(version_, tensorCount_, metadataCount_) + metadata_ + entries_;
    pad(header);
    return header + data_;
  }

 private:
  void pad(std::string& bytes) const { bytes.resize((bytes.size() + alignment_ - 1) / alignment_ * alignment_); }

  uint32_t version_;
  size_t alignment_;
  uint64_t tensorCount_ = 0;
  uint64_t metadataCount_ = 0;
  std::string metadata_;
  std::string entries_;
  std::string data_;
};

}  // namespace tenon
