// A file is records and then their checksum. It is written under another name and renamed, and never changes, so runs
// need no lock. Each run adds a file, and one that finds many merges them.
#include "prover/cache.h"

#include <cstdlib>
#include <cstring>
#include <unistd.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

namespace tenon {
namespace {

namespace fs = std::filesystem;
namespace sys = llvm::sys::fs;

constexpr std::string_view kFormat = "tenon proofs 1";
constexpr std::string_view kExtension = ".proofs";
constexpr size_t kMostUnmerged = 16;
constexpr size_t kMostFiles = 256;
constexpr uint64_t kMostFolderBytes = uint64_t{128} << 20;
constexpr uint64_t kMostFileBytes = kMostFolderBytes / 4;

struct Stored {
  Digest key;
  ProofCache::Record record;
};

Digest checksumOf(const Digest& prover, std::string_view records) {
  return Hasher(kFormat).add(prover).add(records).finish();
}

std::string hexOf(const Digest& digest) { return llvm::toHex(digest, /*LowerCase=*/true); }

// The newest first.
std::vector<fs::path> listFiles(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> dated;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code gone;
    if (entry->path().extension() == kExtension && entry->is_regular_file(gone))
      dated.emplace_back(entry->last_write_time(gone), entry->path());
  }
  llvm::sort(dated, std::greater());
  const auto paths = llvm::make_second_range(dated);
  return {paths.begin(), paths.end()};
}

// Null for a file that another user could have written, since a checksum is no signature.
std::unique_ptr<llvm::MemoryBuffer> readPrivate(const fs::path& file) {
  int descriptor = -1;
  if (sys::openFileForRead(file.string(), descriptor)) return nullptr;
  std::unique_ptr<llvm::MemoryBuffer> bytes;
  sys::file_status status;
  if (!sys::status(descriptor, status) && status.getUser() == geteuid() && status.getSize() <= kMostFolderBytes &&
      (status.permissions() & (sys::group_write | sys::others_write)) == 0) {
    auto buffer = llvm::MemoryBuffer::getOpenFile(descriptor, file.string(), status.getSize(),
                                                  /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
    if (buffer) bytes = std::move(*buffer);
  }
  close(descriptor);
  return bytes;
}

void removeFile(const fs::path& file) {
  std::error_code ignored;
  fs::remove(file, ignored);
}

void removeOldest(const fs::path& folder) {
  size_t count = 0;
  uint64_t bytes = 0;
  for (const fs::path& file : listFiles(folder)) {
    std::error_code gone;
    const uint64_t size = fs::file_size(file, gone);
    if (gone) continue;
    bytes += size;
    if (++count > kMostFiles || bytes > kMostFolderBytes) removeFile(file);
  }
}

}  // namespace

size_t ProofCache::KeyHash::operator()(const Digest& key) const {
  size_t start = 0;
  std::memcpy(&start, key.data(), sizeof start);
  return start;
}

ProofCache& ProofCache::ofProcess() {
  static ProofCache cache;
  return cache;
}

std::optional<ProofCache::Record> ProofCache::find(const Digest& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  if (found->second.state == State::Read) found->second.state = State::Used;
  return found->second.record;
}

void ProofCache::add(const Digest& key, const Record& record, bool lasting) {
  const std::scoped_lock lock(mutex_);
  entries_.try_emplace(key, Entry{record, lasting ? State::New : State::Passing});
}

void ProofCache::open(const fs::path& folder, const Digest& prover) {
  const std::scoped_lock lock(mutex_);
  folder_ = folder;
  prover_ = prover;
  for (const fs::path& file : listFiles(folder)) {
    if (file.filename().string().starts_with(hexOf(prover)) && read(file)) files_.push_back(file);
  }
}

bool ProofCache::read(const fs::path& file) {
  const std::unique_ptr<llvm::MemoryBuffer> bytes = readPrivate(file);
  if (!bytes || bytes->getBufferSize() % sizeof(Stored) != sizeof(Digest)) return false;
  const llvm::StringRef records = bytes->getBuffer().drop_back(sizeof(Digest));
  if (std::memcmp(checksumOf(prover_, records).data(), records.end(), sizeof(Digest)) != 0) return false;
  for (size_t at = 0; at < records.size(); at += sizeof(Stored)) {
    Stored stored{};
    std::memcpy(&stored, records.data() + at, sizeof stored);
    entries_.try_emplace(stored.key, Entry{stored.record, State::Read});
  }
  return true;
}

std::optional<fs::path> ProofCache::write(const std::string& records) const {
  const Digest checksum = checksumOf(prover_, records);
  fs::path file = folder_ / (hexOf(prover_) + "-" + hexOf(checksum) + std::string(kExtension));
  if (sys::create_directories(folder_.string(), /*IgnoreExisting=*/true, sys::owner_all)) return std::nullopt;
  // LLVM's unique files would also fill in each `%` of the folder's name.
  std::string partial = folder_ / ("partial-XXXXXX" + std::string(kExtension));
  const int descriptor = mkstemps(partial.data(), static_cast<int>(kExtension.size()));
  if (descriptor < 0) return std::nullopt;
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  out << records << llvm::toStringRef(checksum);
  out.close();
  const bool isWhole = !out.has_error();
  out.clear_error();
  if (isWhole && !sys::rename(partial, file.string())) return file;
  removeFile(partial);
  return std::nullopt;
}

void ProofCache::save() {
  const std::scoped_lock lock(mutex_);
  const auto isNew = [](const auto& entry) { return entry.second.state == State::New; };
  if (folder_.empty() || llvm::none_of(entries_, isNew)) return;
  const bool merges = files_.size() >= kMostUnmerged;
  std::string records;
  // Where they do not all fit, those that this run had no use for are dropped.
  for (const State state : {State::New, State::Used, State::Read}) {
    for (const auto& [key, entry] : entries_) {
      if (entry.state != state || records.size() >= kMostFileBytes) continue;
      const Stored stored{key, entry.record};
      records.append(reinterpret_cast<const char*>(&stored), sizeof stored);
    }
    if (!merges) break;
  }
  if (const std::optional<fs::path> file = write(records)) {
    for (auto& [key, entry] : entries_) {
      if (entry.state == State::New) entry.state = State::Used;
    }
    std::erase(files_, *file);
    if (merges) llvm::for_each(std::exchange(files_, {}), removeFile);
    files_.push_back(*file);
  }
  removeOldest(folder_);
}

CacheFolder ProofCache::folderUnder(const fs::path& root) { return {root, {"proofs", 1}, kMostFolderBytes}; }

}  // namespace tenon
