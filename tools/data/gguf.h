// The tensors and the metadata of a GGUF file.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/data/file.h"
#include "tools/data/tensor.h"

namespace tenon {

struct GgufTensor {
  std::string name;
  Shape shape;  // row-major: the reverse of the file's order
  uint32_t type = 0;
  const Format* format = nullptr;  // null if `type` is unknown
  uint64_t offset = 0;             // from the start of the data section
};

// Reads little-endian files of versions 2 and 3. Opening checks the header, and that each tensor lies inside the file;
// it touches no tensor's data.
class GgufFile {
 public:
  static constexpr int kMaxNesting = 8;     // of arrays in metadata
  static constexpr uint32_t kMaxRank = 64;  // ggml has 4, and the format no limit
  static constexpr uint64_t kMaxNameBytes = 1024;

  // Maps the file. Tensors keep the mapping alive.
  explicit GgufFile(const std::string& path);
  // `bytes` must outlive this and its tensors. `name` stands for a path in messages.
  GgufFile(std::span<const std::byte> bytes, std::string name);

  // In the file's order.
  const std::vector<GgufTensor>& tensors() const { return tensors_; }

  // Fails on a missing name, listing the nearest ones, and on a tensor of an unknown type.
  HostTensor tensor(std::string_view name) const;

  bool hasTensor(std::string_view name) const;

  bool hasMetadata(std::string_view key) const { return metadata_.contains(key); }
  // None unless that key has one value of that kind. A bool is an integer, and a uint64 beyond int64's range is none.
  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<std::string_view> text(std::string_view key) const;

 private:
  struct Value {
    uint32_t type;
    std::span<const std::byte> bytes;
  };

  void parse();
  void readMetadata(ByteReader& reader, uint64_t count);
  uint32_t alignment() const;

  std::string name_;
  MappedFile file_;
  std::span<const std::byte> data_;
  std::map<std::string_view, Value> metadata_;
  std::vector<GgufTensor> tensors_;
};

// `owner` is a file or a model, and has tensors of those names. The message lists the nearest ones.
[[noreturn]] void failNoTensor(std::string_view owner, std::string_view wanted, std::span<const std::string> names);

}  // namespace tenon
