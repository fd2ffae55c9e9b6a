// A file is a list of records, and never changes. Each run adds a file, and one that finds many merges them.
#include "prover/smt/cache.h"

#include <cstring>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace tenon {
namespace {

constexpr CacheFolder::Kind kProofs{"proofs", 2};
constexpr size_t kMostUnmerged = 16;
constexpr size_t kMostFiles = 256;
constexpr uint64_t kMostFolderBytes = uint64_t{128} << 20;
constexpr uint64_t kMostFileBytes = kMostFolderBytes / 4;

struct Stored {
  Digest key;
  ProofCache::Record record;
};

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

CacheFolder ProofCache::folderUnder(const std::filesystem::path& root) {
  return {root, kProofs, kMostFolderBytes, kMostFiles};
}

void ProofCache::open(const std::filesystem::path& root, const Digest& prover) {
  const std::scoped_lock lock(mutex_);
  root_ = root;
  prefix_ = llvm::toHex(prover, /*LowerCase=*/true) + "-";
  const CacheFolder folder = folderUnder(root);
  for (const CacheFolder::File& file : folder.list()) {
    const std::optional<std::string> records = file.name.starts_with(prefix_) ? folder.read(file.name) : std::nullopt;
    if (!records) continue;
    for (size_t at = 0; at + sizeof(Stored) <= records->size(); at += sizeof(Stored)) {
      Stored stored{};
      std::memcpy(&stored, records->data() + at, sizeof stored);
      entries_.try_emplace(stored.key, Entry{stored.record, State::Read});
    }
    files_.push_back(file.name);
  }
}

void ProofCache::save() {
  const std::scoped_lock lock(mutex_);
  const auto isNew = [](const auto& entry) { return entry.second.state == State::New; };
  if (root_.empty() || llvm::none_of(entries_, isNew)) return;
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
  const CacheFolder folder = folderUnder(root_);
  const std::string name = prefix_ + hashOf(records);
  if (folder.write(name, records)) return;
  for (auto& [key, entry] : entries_) {
    if (entry.state == State::New) entry.state = State::Used;
  }
  std::erase(files_, name);
  if (merges) {
    for (const std::string& merged : std::exchange(files_, {})) std::ignore = folder.remove(merged);
  }
  files_.push_back(name);
}

}  // namespace tenon
