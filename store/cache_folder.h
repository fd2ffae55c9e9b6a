// Checksummed files that are written atomically, in a folder of bounded size that is private to its user.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace tenon {

// TENON_CACHE_DIR, or else `tenon` in the user's cache folder; empty without a home.
std::filesystem::path findCacheRoot();

// 32 hexadecimal digits that stand for `bytes`.
std::string hashOf(std::string_view bytes);

// Any number of threads and processes may use one folder at once, and none waits for another.
class CacheFolder {
 public:
  struct Kind {
    std::string_view name;  // of the folder under the root, and the extension of its files
    int version;            // of what they hold
  };
  struct File {
    std::string name;  // without the extension
    uint64_t bytes;
    std::filesystem::file_time_type used;
  };

  // It touches the disk only when it is used, and makes the folder at the first write.
  CacheFolder(const std::filesystem::path& root, Kind kind, uint64_t mostBytes, size_t mostFiles = SIZE_MAX);

  const std::filesystem::path& path() const { return path_; }

  // None for a file that is missing, damaged or of another version, or that another user could have written. Unless
  // it is only a look, the file counts as used now.
  std::optional<std::string> read(const std::string& name, bool isUse = true) const;
  // Why `read` passes over a file, as a sentence that names it; empty if it does not, or if there is none.
  std::string whyUnread(const std::string& name) const;
  // Replaces the file, and removes the least recently used ones that no longer fit.
  std::error_code write(const std::string& name, std::string_view content) const;
  // That it is gone already is no error.
  std::error_code remove(const std::string& name) const;
  // The last used first. The remains of interrupted writes are among them.
  std::vector<File> list() const;

 private:
  std::filesystem::path pathOf(const std::string& name) const { return path_ / (name + extension_); }
  std::string checksumOf(const std::string& name, std::string_view content) const;
  void trim(const std::string& kept) const;

  std::filesystem::path path_;
  std::string extension_;
  std::string heading_;
  uint64_t mostBytes_;
  size_t mostFiles_;
  uint64_t slack_;  // what may be written between two looks at the folder's size
  mutable std::atomic<uint64_t> unmeasured_;
};

}  // namespace tenon
