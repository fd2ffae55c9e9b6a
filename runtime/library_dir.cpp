// Reads the built-in library from a folder.
#include <cstdlib>
#include <filesystem>
#include <set>

#include "runtime/library.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

class LibraryOnDisk {
 public:
  explicit LibraryOnDisk(const fs::path& root) {
    for (const char* folder : {"kernels", "motifs"}) {
      std::error_code ignored;
      if (!fs::is_directory(root / folder, ignored))
        failUsage("TENON_LIBRARY_DIR is '", root.string(), "', which has no folder '", folder, "'");
      for (const fs::path& path : fs::recursive_directory_iterator(root / folder)) {
        if (path.extension() == ".tn" || path.extension() == ".yaml") paths_.insert(path.lexically_relative(root));
      }
    }
    for (const std::string& path : paths_) files.push_back({path, texts_.read(root / path)});
  }

  std::vector<EmbeddedFile> files;

 private:
  std::set<std::string> paths_;
  Sources texts_;
};

}  // namespace

std::span<const EmbeddedFile> builtinLibrary() {
  const char* root = std::getenv("TENON_LIBRARY_DIR");
  if (root == nullptr || *root == '\0') return embeddedLibrary();
  try {
    static const LibraryOnDisk kLibrary(root);
    return kLibrary.files;
  } catch (const fs::filesystem_error& error) {
    failUsage("cannot read TENON_LIBRARY_DIR: ", error.what());
  }
}

}  // namespace tenon
