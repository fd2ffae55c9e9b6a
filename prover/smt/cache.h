// What has been proved, by a digest of all that the proof depends on: in memory, and in a folder between runs.
#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "prover/smt/digest.h"
#include "store/cache_folder.h"

namespace tenon {

// Any thread may call any of these. None fails: a folder that is damaged, full or read-only only loses records.
class ProofCache {
 public:
  // Whoever makes a key says what its numbers mean.
  using Record = std::array<int64_t, 4>;

  // The one that the prover uses.
  static ProofCache& ofProcess();

  static CacheFolder folderUnder(const std::filesystem::path& root);

  // Reads that folder's records that `prover` made, which must be a digest of all the code that proves.
  void open(const std::filesystem::path& root, const Digest& prover);
  // Adds the new records to the folder, if one is open, and keeps that within its limits.
  void save();

  std::optional<Record> find(const Digest& key);
  // One that is not `lasting` is never saved.
  void add(const Digest& key, const Record& record, bool lasting = true);

 private:
  enum class State : uint8_t { Read, Used, New, Passing };
  struct Entry {
    Record record;
    State state;
  };
  struct KeyHash {
    size_t operator()(const Digest& key) const;
  };

  std::mutex mutex_;
  std::unordered_map<Digest, Entry, KeyHash> entries_;
  std::filesystem::path root_;
  std::string prefix_;              // of the names of this prover's files
  std::vector<std::string> files_;  // whose records are all here
};

}  // namespace tenon
