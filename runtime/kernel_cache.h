// Compiled kernels on disk. docs/cache.md describes the key and the entries.
#pragma once

#include "runtime/kernel_binary.h"
#include "store/cache_folder.h"

namespace tenon {

// With the build of Tenon and the release of NVRTC, which the cache adds, it is all that affects a kernel's code.
struct KernelKey {
  std::string sourceHash;  // of `LoadedOp`
  Variant variant;
  int arch;  // the GPU's compute capability
};

// Any number of threads and processes may use one folder at once. A folder that is damaged, full or read-only only
// causes misses.
class KernelCache {
 public:
  struct Options {
    std::filesystem::path root = {};  // the kernels are in a folder of their own under it; empty is as off
    uint64_t mostBytes = uint64_t{1} << 30;
    bool isOn = true;

    // From TENON_CACHE_DIR, TENON_CACHE_MB and TENON_CACHE. Throws `Error` for a value that means nothing.
    static Options fromEnvironment();
  };
  struct Entry {
    CacheFolder::File file;
    std::string kernel = {};  // as `Variant` spells it; empty if the entry cannot be read
    int arch = 0;
    bool isCurrent = false;  // made by this build of Tenon, and by this NVRTC if one suits the driver
  };

  explicit KernelCache(const Options& options);

  // It runs neither the compiler nor NVRTC. Where NVRTC is missing or too new for the driver, a kernel of any release
  // of it is a hit.
  std::optional<KernelBinary> find(const KernelKey& key) const;
  // Calls `compile` after a miss. If an entry was passed over, the log says why, and so does an error of `compile`.
  KernelBinary compileMissing(const KernelKey& key, const std::function<KernelBinary()>& compile) const;
  // A failure is also logged. With the cache off, nothing happens and there is no error.
  std::error_code store(const KernelKey& key, const KernelBinary& binary) const;
  // For a job whose kernels must all stay. Throws once they take so much that the first could be removed.
  void expectRoomFor(const KernelBinary& binary) const;

  bool isOn() const { return isOn_; }
  const CacheFolder& folder() const { return folder_; }
  // The last used first. It lists a cache that is off, too.
  std::vector<Entry> list() const;

 private:
  CacheFolder folder_;
  bool isOn_;
  uint64_t mostBytes_;
  mutable std::atomic<uint64_t> neededBytes_ = 0;
};

}  // namespace tenon
