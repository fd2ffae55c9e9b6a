// Names for contents: two that differ have different digests, as far as anyone can find.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon {

using Digest = std::array<uint8_t, 16>;

class Hasher {
 public:
  // Digests that are made for different purposes never meet.
  explicit Hasher(std::string_view purpose) { add(purpose); }

  Hasher& add(int64_t number) { return append(&number, sizeof number); }
  Hasher& add(std::string_view text) { return add(std::ssize(text)).append(text.data(), text.size()); }
  Hasher& add(const Digest& digest) { return append(digest.data(), digest.size()); }
  Digest finish() const;

 private:
  Hasher& append(const void* data, size_t size) {
    bytes_.append(static_cast<const char*>(data), size);
    return *this;
  }

  std::string bytes_;
};

}  // namespace tenon
