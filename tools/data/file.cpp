// Maps, reads and writes files.
#include "tools/data/file.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>

namespace tenon {

namespace fs = llvm::sys::fs;

MappedFile mapFile(const std::string& path) {
  // Reading a device may never end.
  if (fs::get_file_type(path) == fs::file_type::character_file) failUsage("cannot read ", path, ": it is a device");
  auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!opened) failUsage("cannot read ", path, ": ", opened.getError().message());
  const std::shared_ptr<const llvm::MemoryBuffer> buffer = std::move(*opened);
  return {.bytes = std::as_bytes(std::span(buffer->getBufferStart(), buffer->getBufferSize())), .owner = buffer};
}

void writeFile(const std::string& path, std::initializer_list<std::span<const std::byte>> parts) {
  const auto check = [&](std::error_code error) {
    if (error) failUsage("cannot write ", path, ": ", error.message());
  };
  const auto writeAndClose = [&](int descriptor) {
    llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
    for (const auto part : parts) stream.write(reinterpret_cast<const char*>(part.data()), part.size());
    stream.close();
    const std::error_code error = stream.error();
    stream.clear_error();  // or its destructor aborts
    check(error);
  };

  int descriptor = -1;
  const bool exists = fs::exists(path);
  if (exists && !fs::is_regular_file(path)) {
    check(fs::openFileForWrite(path, descriptor));
    writeAndClose(descriptor);
    return;
  }
  llvm::SmallString<256> target(path);
  if (exists) check(fs::real_path(path, target));  // a link stays a link
  llvm::SmallString<256> temporary;
  check(fs::createUniqueFile(target + ".%%%%%%%%.tmp", descriptor, temporary));
  llvm::FileRemover remover(temporary);
  writeAndClose(descriptor);
  check(fs::rename(temporary, target));
  remover.releaseFile();
}

void expectPlaceForFile(const std::string& path) {
  if (fs::is_directory(path)) failUsage("cannot write ", path, ": it is a folder");
  const llvm::StringRef folder = llvm::sys::path::parent_path(path);
  if (!folder.empty() && !fs::is_directory(folder)) failUsage("cannot write ", path, ": there is no such folder");
}

std::string quote(std::string_view text) {
  constexpr size_t kMaxLength = 100;
  std::string escaped;
  llvm::raw_string_ostream(escaped).write_escaped(text.substr(0, kMaxLength), /*UseHexEscapes=*/true);
  return concat("'", escaped, text.size() > kMaxLength ? "...'" : "'");
}

std::span<const std::byte> ByteReader::take(uint64_t size, std::string_view what) {
  if (size > remaining()) {
    failUsage("the file is cut short: ", what, " needs ", size, " bytes at offset ", position_, ", and ", remaining(),
              " are left");
  }
  position_ += size;
  return bytes_.subspan(position_ - size, size);
}

std::string_view ByteReader::text(uint64_t size, std::string_view what) {
  return {reinterpret_cast<const char*>(take(size, what).data()), size};
}

}  // namespace tenon
