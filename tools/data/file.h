// Gets at the bytes of data files, trusting nothing in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "contracts/diagnostic.h"

namespace tenon {

struct MappedFile {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// Pipes and files of a few pages are read instead.
MappedFile mapFile(const std::string& path);

// A regular file appears whole or not at all. A pipe or a device is written in place.
void writeFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts);
inline void writeText(const std::string& path, std::string_view text) {
  writeFile(path, {std::as_bytes(std::span(text))});
}
// Fails if the path is a folder or lies in none. For a file that is written only after long work.
void expectPlaceForFile(const std::string& path);

// Text from a file, in quotes, made short and printable for a message.
std::string quote(std::string_view text);

// Runs `read`, and puts `context` before the message of an error that it throws.
template <class Read>
auto withContext(std::string_view context, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    failUsage(context, ": ", error.what());
  }
}

// Reads little-endian fields in order. `what` names a field for the error that the end of the bytes causes.
class ByteReader {
 public:
  explicit ByteReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  std::span<const std::byte> take(uint64_t size, std::string_view what);
  std::string_view text(uint64_t size, std::string_view what);

  template <class T>
  T read(std::string_view what) {
    T value;
    std::memcpy(&value, take(sizeof value, what).data(), sizeof value);
    return value;
  }

 private:
  std::span<const std::byte> bytes_;
  size_t position_ = 0;
};

}  // namespace tenon
