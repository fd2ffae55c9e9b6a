// What the tests of tensors and their files share.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include <catch2/catch.hpp>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

#include "tools/data/tensor.h"

namespace tenon {

inline std::span<const std::byte> asBytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline bool identical(const HostTensor& a, const HostTensor& b) {
  return a.format == b.format && a.shape == b.shape && std::ranges::equal(a.bytes, b.bytes);
}

inline const Format& format(std::string_view name) {
  const Format* found = findFormat(name);
  REQUIRE(found != nullptr);
  return *found;
}

// An empty folder that goes away with all that is put in it.
class TemporaryFolder {
 public:
  TemporaryFolder() { REQUIRE_FALSE(llvm::sys::fs::createUniqueDirectory("tenon-test", path_)); }
  ~TemporaryFolder() { CHECK_FALSE(llvm::sys::fs::remove_directories(path_)); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path() const { return std::string(path_); }
  std::string operator/(std::string_view name) const { return std::filesystem::path(path()) / name; }

 private:
  llvm::SmallString<128> path_;
};

}  // namespace tenon
