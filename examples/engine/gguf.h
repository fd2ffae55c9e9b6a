// Just enough of GGUF, versions 2 and 3, to read a model's matrices.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

class Gguf {
 public:
  struct Matrix {
    std::string format;
    std::array<int64_t, 2> shape;  // rows, and then columns
    uint64_t offset;
  };

  explicit Gguf(const std::string& path)
      : path_(path), file_(path, std::ios::binary), size_(std::filesystem::file_size(path)) {
    if (read(4) != "GGUF") fail("is no GGUF file");
    if (const auto version = number<uint32_t>(); version != 2 && version != 3) fail("has an unknown version");
    const auto tensors = number<uint64_t>();
    uint32_t alignment = 32;
    for (auto entries = number<uint64_t>(); entries > 0; --entries) {
      const std::string key = text();
      if (const auto type = number<uint32_t>(); key == "general.alignment" && type == kUint32) {
        alignment = number<uint32_t>();
      } else {
        skip(type);
      }
    }
    for (uint64_t i = 0; i < tensors; ++i) {
      const std::string name = text();
      std::vector<int64_t> extents;
      for (auto rank = number<uint32_t>(); rank > 0; --rank) extents.push_back(number<int64_t>());
      const std::string format = formatOf(number<uint32_t>());
      const auto offset = number<uint64_t>();
      if (extents.size() == 2) matrices_[name] = {format, {extents[1], extents[0]}, offset};
    }
    if (alignment == 0) fail("has an alignment of 0");
    data_ = (position() + alignment - 1) / alignment * alignment;
  }

  bool has(const std::string& name) const { return matrices_.find(name) != matrices_.end(); }  // NOLINT: C++17

  const Matrix& matrix(const std::string& name) const {
    if (!has(name)) fail("has no matrix named " + name);
    return matrices_.at(name);
  }

  std::string bytesOf(const Matrix& matrix, uint64_t size) {
    if (matrix.offset > size_) fail("is cut short");
    file_.seekg(static_cast<std::streamoff>(data_ + matrix.offset));
    return read(size);
  }

 private:
  static constexpr uint32_t kUint32 = 4;
  static constexpr uint32_t kString = 8;
  static constexpr uint32_t kArray = 9;

  static std::string formatOf(uint32_t type) {
    const std::map<uint32_t, std::string> names{
        {0, "f32"},     {1, "f16"},     {2, "q4_0"},  {3, "q4_1"},   {6, "q5_0"},  {7, "q5_1"},
        {8, "q8_0"},    {10, "q2_K"},   {11, "q3_K"}, {12, "q4_K"},  {13, "q5_K"}, {14, "q6_K"},
        {20, "iq4_nl"}, {23, "iq4_xs"}, {30, "bf16"}, {39, "mxfp4"}, {40, "nvfp4"}};
    const auto found = names.find(type);
    return found != names.end() ? found->second : "ggml type " + std::to_string(type);
  }

  [[noreturn]] void fail(const std::string& reason) const { throw std::runtime_error(path_ + " " + reason); }
  uint64_t position() { return static_cast<std::streamoff>(file_.tellg()); }

  std::string read(uint64_t size) {
    if (size > size_) fail("is cut short");
    std::string bytes(size, '\0');
    if (!file_.read(bytes.data(), static_cast<std::streamsize>(size))) fail("is cut short, or cannot be read");
    return bytes;
  }

  template <class Number>
  Number number() {
    Number value{};
    read(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string text() { return read(number<uint64_t>()); }

  void skip(uint32_t type, int depth = 0) {
    constexpr std::array<int, 13> kSizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= kSizes.size() || depth > 8) fail("has metadata that cannot be read");
    if (type != kArray) return void(type == kString ? text() : read(kSizes[type]));
    const auto items = number<uint32_t>();
    for (auto count = number<uint64_t>(); count > 0; --count) skip(items, depth + 1);
  }

  std::string path_;
  std::ifstream file_;
  uint64_t size_;
  uint64_t data_ = 0;
  std::map<std::string, Matrix> matrices_;
};
