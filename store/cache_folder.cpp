// A file is a line with its kind and version, the content, and a checksum of these and of its name. It is written under
// another name and renamed, so readers need no lock. Nothing is synced: the checksum finds what a power cut leaves.
#include "store/cache_folder.h"

#include <algorithm>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

namespace tenon {
namespace {

namespace fs = std::filesystem;
namespace sys = llvm::sys::fs;

constexpr size_t kHashBytes = 16;
constexpr size_t kChecksumBytes = 2 * kHashBytes;
constexpr uint64_t kMostFileBytes = uint64_t{64} << 20;
constexpr std::string_view kPartial = "partial-";
constexpr auto kLongestWrite = std::chrono::hours(1);

// A checksum is no signature, so a file counts only if nobody but this user and root could have written it.
// Null for one that counts.
const char* whyDistrusted(const sys::file_status& status) {
  if (!sys::is_regular_file(status)) return "it is no regular file";
  if (status.getUser() != geteuid() && status.getUser() != 0) return "it belongs to neither this user nor root";
  const bool isShared = (status.permissions() & (sys::group_write | sys::others_write)) != 0;
  return isShared ? "its group or others can write it (chmod go-w)" : nullptr;
}

}  // namespace

fs::path findCacheRoot() {
  const char* chosen = std::getenv("TENON_CACHE_DIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  // XDG says to ignore a relative path, and an empty one.
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && *xdg == '/') return fs::path(xdg) / "tenon";
  llvm::SmallString<256> home;
  if (!llvm::sys::path::home_directory(home) || !llvm::sys::path::is_absolute(home)) return {};
  return fs::path(home.c_str()) / ".cache" / "tenon";
}

std::string hashOf(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<kHashBytes>(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

CacheFolder::CacheFolder(const fs::path& root, Kind kind, uint64_t mostBytes, size_t mostFiles)
    : path_(root / kind.name),
      extension_("." + std::string(kind.name)),
      heading_("tenon " + std::string(kind.name) + " " + std::to_string(kind.version) + "\n"),
      mostBytes_(mostBytes),
      mostFiles_(mostFiles),
      slack_(mostBytes / 64),
      unmeasured_(slack_) {}

std::string CacheFolder::checksumOf(const std::string& name, std::string_view content) const {
  return hashOf(heading_ + hashOf(content) + name);
}

std::optional<std::string> CacheFolder::read(const std::string& name, bool isUse) const {
  // Without O_NONBLOCK, a pipe of that name would make it wait.
  const int descriptor = open(pathOf(name).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return std::nullopt;
  const llvm::scope_exit closing([descriptor] { close(descriptor); });
  sys::file_status status;
  if (sys::status(descriptor, status) || whyDistrusted(status) != nullptr || status.getSize() > kMostFileBytes)
    return std::nullopt;
  const auto buffer = llvm::MemoryBuffer::getOpenFile(descriptor, name, status.getSize(),
                                                      /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
  if (!buffer) return std::nullopt;
  llvm::StringRef bytes = (*buffer)->getBuffer();
  if (!bytes.consume_front(heading_) || bytes.size() < kChecksumBytes) return std::nullopt;
  const llvm::StringRef content = bytes.drop_back(kChecksumBytes);
  if (!bytes.ends_with(checksumOf(name, content))) return std::nullopt;
  if (isUse) futimens(descriptor, nullptr);
  return content.str();
}

std::string CacheFolder::whyUnread(const std::string& name) const {
  const std::string path = pathOf(name);
  const std::string entry = "the cache's entry " + path;
  sys::file_status status;
  std::error_code error = sys::status(path, status);
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) return {};
  if (!error && access(path.c_str(), R_OK) != 0) error = {errno, std::generic_category()};
  if (error) return entry + " cannot be read: " + error.message();
  if (const char* reason = whyDistrusted(status)) return entry + " was not trusted, as " + reason;
  return read(name, /*isUse=*/false) ? "" : entry + " is damaged";
}

std::error_code CacheFolder::write(const std::string& name, std::string_view content) const {
  const uint64_t bytes = heading_.size() + content.size() + kChecksumBytes;
  if (bytes > std::min(mostBytes_ - slack_, kMostFileBytes)) return std::make_error_code(std::errc::file_too_large);
  std::error_code error = sys::create_directories(path_.string(), /*IgnoreExisting=*/true, sys::owner_all);
  if (error) return error;
  // LLVM's unique files would also fill in each `%` of the folder's name.
  std::string partial = pathOf(std::string(kPartial) + "XXXXXX");
  const int descriptor = mkostemps(partial.data(), static_cast<int>(extension_.size()), O_CLOEXEC);
  if (descriptor < 0) return {errno, std::generic_category()};
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  out << heading_ << content << checksumOf(name, content);
  out.close();
  error = out.error();
  out.clear_error();
  if (!error) fs::rename(partial, pathOf(name), error);
  if (error) {
    unlink(partial.c_str());
    return error;
  }
  unmeasured_ += bytes;
  if (unmeasured_ > slack_ || mostFiles_ != SIZE_MAX) trim(name);
  return {};
}

std::error_code CacheFolder::remove(const std::string& name) const {
  std::error_code error;
  fs::remove(pathOf(name), error);
  return error;
}

std::vector<CacheFolder::File> CacheFolder::list() const {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() != extension_) continue;
    std::error_code noSize;
    std::error_code noTime;
    File file{entry->path().stem(), entry->file_size(noSize), entry->last_write_time(noTime)};
    if (!noSize && !noTime) files.push_back(std::move(file));
  }
  std::ranges::sort(files, std::greater(), [](const File& file) { return std::tie(file.used, file.name); });
  return files;
}

void CacheFolder::trim(const std::string& kept) const {
  unmeasured_ = 0;
  std::vector<File> files = list();
  // Times are coarse, and another machine's may lie ahead.
  if (const auto own = std::ranges::find(files, kept, &File::name); own != files.end())
    std::rotate(files.begin(), own, own + 1);
  const auto longAgo = fs::file_time_type::clock::now() - kLongestWrite;
  uint64_t total = 0;
  size_t count = 0;
  for (const File& file : files) {
    const bool isAbandoned = file.name.starts_with(kPartial) && file.used < longAgo;
    if (!isAbandoned) {
      total += file.bytes;
      ++count;
    }
    if (isAbandoned || total > mostBytes_ - slack_ || count > mostFiles_) unlink(pathOf(file.name).c_str());
  }
}

}  // namespace tenon
