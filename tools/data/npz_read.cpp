// Reads .npz files, which are zip archives of .npy files.
#include <algorithm>
#include <cerrno>
#include <minizip/unzip.h>
#include <system_error>
#include <unistd.h>

#include <llvm/ADT/StringRef.h>

#include "tools/data/file.h"
#include "tools/data/gguf.h"
#include "tools/data/npy.h"

namespace tenon {
namespace {

class Archive {
 public:
  explicit Archive(const std::string& path) : zip_(unzOpen64(path.c_str()), unzClose) {
    if (!zip_) failUsage("not a .npz file: it is no zip archive, or one that is cut short");
    unz_global_info64 whole{};
    check(unzGetGlobalInfo64(zip_.get(), &whole));
    for (uint64_t i = 0; i < whole.number_entry; ++i) {
      check(i == 0 ? unzGoToFirstFile(zip_.get()) : unzGoToNextFile(zip_.get()));
      std::string file(describe().size_filename, '\0');
      check(unzGetCurrentFileInfo64(zip_.get(), nullptr, file.data(), file.size(), nullptr, 0, nullptr, 0));
      llvm::StringRef name = file;
      if (!name.consume_back(".npy")) continue;
      names_.emplace_back(name);
      check(unzGetFilePos64(zip_.get(), &positions_.emplace_back()));
    }
  }

  const std::vector<std::string>& names() const { return names_; }

  HostTensor read(size_t index, RawPairs raw) {
    check(unzGoToFilePos64(zip_.get(), &positions_[index]));
    const unz_file_info64 file = describe();
    if ((file.flag & 1) != 0) failUsage("it is encrypted");
    if (file.compression_method != 0 && file.compression_method != Z_DEFLATED)
      failUsage("it is compressed by method ", file.compression_method, "; only deflate can be read");
    const auto size = static_cast<int64_t>(std::min<uint64_t>(file.uncompressed_size, INT64_MAX));
    const std::shared_ptr<std::byte> bytes = allocateBytes(size, "its bytes");
    check(unzOpenCurrentFile(zip_.get()));
    for (int64_t done = 0; done < size;) {
      const int count = unzReadCurrentFile(zip_.get(), bytes.get() + done, std::min<int64_t>(size - done, 1 << 30));
      if (count <= 0) failCorrupt();
      done += count;
    }
    check(unzCloseCurrentFile(zip_.get()));  // which compares the checksum
    return parseNpy({bytes.get(), static_cast<size_t>(size)}, raw);
  }

 private:
  [[noreturn]] static void failCorrupt() { failUsage("the archive is corrupt"); }

  static void check(int result) {
    if (result != UNZ_OK) failCorrupt();
  }

  unz_file_info64 describe() const {
    unz_file_info64 file{};
    check(unzGetCurrentFileInfo64(zip_.get(), &file, nullptr, 0, nullptr, 0, nullptr, 0));
    return file;
  }

  std::unique_ptr<void, decltype(&unzClose)> zip_;
  std::vector<std::string> names_;
  std::vector<unz64_file_pos> positions_;
};

}  // namespace

HostTensor readNpz(const std::string& path, const std::optional<std::string>& name, RawPairs raw) {
  if (access(path.c_str(), R_OK) != 0) failUsage("cannot read ", path, ": ", std::generic_category().message(errno));
  Archive archive = withContext(path, [&] { return Archive(path); });
  const std::vector<std::string>& names = archive.names();
  if (names.empty()) failUsage(path, " has no arrays");
  if (!name && names.size() > 1)
    failUsage(path, " has ", names.size(), " arrays; name one after a colon, such as ", quote(names.front()));
  const auto found = name ? std::ranges::find(names, *name) : names.begin();
  if (found == names.end()) failNoTensor(path, name.value_or(""), names);
  return withContext(concat(path, ": array ", quote(*found)), [&] { return archive.read(found - names.begin(), raw); });
}

}  // namespace tenon
