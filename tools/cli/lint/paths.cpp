// Walks folders for sources and route files.
#include "tools/cli/lint/paths.h"

#include <algorithm>
#include <filesystem>

#include "contracts/diagnostic.h"

namespace tenon::cli {

namespace fs = std::filesystem;

bool isRouteFile(llvm::StringRef path) {
  return path.ends_with_insensitive(".yaml") || path.ends_with_insensitive(".yml");
}

std::vector<std::string> listFiles(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path);
      continue;
    }
    const size_t before = files.size();
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().lexically_normal().string();
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if ((llvm::StringRef(name).ends_with_insensitive(".tn") || isRouteFile(name)) &&
                 !entry->is_directory(error)) {
        files.push_back(name);
      }
    }
    if (error) failUsage("cannot read ", path, ": ", error.message());
    if (files.size() == before) failUsage(path, " holds no .tn or route files");
  }
  // No result depends on the order of the paths.
  std::ranges::sort(files);
  files.erase(std::ranges::unique(files).begin(), files.end());
  return files;
}

}  // namespace tenon::cli
