// `tenon cache list` and `tenon cache clear`
#include "prover/smt/cache.h"

#include <iomanip>

#include "runtime/contract_cache.h"
#include "runtime/kernel_cache.h"
#include "tools/cli/commands/commands.h"

namespace tenon::cli {
namespace {

std::filesystem::path requireRoot(Report& report) {
  const std::filesystem::path root = findCacheRoot();
  if (root.empty()) failUsage("there is no home folder, and so no cache; name a folder in TENON_CACHE_DIR");
  report.json["folder"] = jsonText(root);
  return root;
}

// A folder that was never made is empty, unlike one that cannot be read.
std::vector<CacheFolder::File> listFiles(const CacheFolder& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator opened(folder.path(), error);
  if (error && error != std::errc::no_such_file_or_directory)
    failUsage("cannot read ", folder.path().string(), ": ", error.message());
  return folder.list();
}

void reportSize(const char* verb, const CacheFolder& folder, const std::vector<CacheFolder::File>& files,
                Report& report) {
  int64_t bytes = 0;
  for (const CacheFolder::File& file : files) bytes += static_cast<int64_t>(file.bytes);
  report.line(folder.path().string(), ": ", verb, files.size(), files.size() == 1 ? " file, " : " files, ",
              spellBytes(bytes));
  report.json[folder.path().filename().string()] = llvm::json::Object{{"files", files.size()}, {"bytes", bytes}};
}

}  // namespace

Exit listCache(const Options&, Report& report) {
  const std::filesystem::path root = requireRoot(report);
  const KernelCache kernels({root});
  llvm::json::Array entries;
  for (const KernelCache::Entry& entry : kernels.list()) {
    const bool isRead = !entry.kernel.empty();
    const char* state = entry.isCurrent ? "current" : "stale";
    if (!isRead) state = "unreadable";
    const auto bytes = static_cast<int64_t>(entry.file.bytes);
    report.line(std::left, std::setw(12), state, std::setw(7), isRead ? concat("sm_", entry.arch) : "", std::right,
                std::setw(10), spellBytes(bytes), "  ", isRead ? entry.kernel : entry.file.name);
    entries.push_back(llvm::json::Object{{"name", jsonText(entry.file.name)},
                                         {"state", state},
                                         {"kernel", entry.kernel},
                                         {"arch", entry.arch},
                                         {"bytes", bytes}});
  }
  report.json["entries"] = std::move(entries);
  const CacheFolder proofs = ProofCache::folderUnder(root);
  const CacheFolder contracts = contractFolderUnder(root);
  for (const CacheFolder* folder : {&kernels.folder(), &proofs, &contracts})
    reportSize("", *folder, listFiles(*folder), report);
  return report.finish("ok");
}

Exit clearCache(const Options&, Report& report) {
  const std::filesystem::path root = requireRoot(report);
  const KernelCache kernels({root});
  const CacheFolder proofs = ProofCache::folderUnder(root);
  const CacheFolder contracts = contractFolderUnder(root);
  for (const CacheFolder* folder : {&kernels.folder(), &proofs, &contracts}) {
    const std::vector<CacheFolder::File> files = listFiles(*folder);
    for (const CacheFolder::File& file : files) {
      if (const std::error_code error = folder->remove(file.name))
        failUsage("cannot remove ", file.name, " from ", folder->path().string(), ": ", error.message());
    }
    reportSize("removed ", *folder, files, report);
  }
  return report.finish("ok");
}

}  // namespace tenon::cli
