// The text of every file that a job has read, so that a diagnostic can show its line.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "contracts/diagnostic.h"

namespace tenon {

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20;

// Paths of the built-in library start with this.
inline constexpr std::string_view kBuiltinPrefix = "<tenon>/";

struct EmbeddedFile {
  std::string_view path;  // such as `motifs/core/packet.tn`
  std::string_view text;
  bool isUsers = false;  // it is found as the library's files are, but is no part of the library
};

class Sources {
 public:
  explicit Sources(std::span<const EmbeddedFile> library = {}) : library_(library) {}

  // The text of a file, without a byte order mark. It lives as long as this object.
  std::string_view read(const std::string& path);
  // Gives `path` a text without touching the disk.
  void add(const std::string& path, std::string text);

  // The file that `name` means in the file at `user`: one beside it, or else one of the built-in library.
  std::string resolve(const std::string& name, const Location& user) const;
  // The same, but empty if there is none.
  std::string find(const std::string& name, const Location& user) const;
  // The path of a built-in file, by its name with any of its folders; empty if there is none.
  std::string findBuiltin(std::string_view name) const;
  bool isBuiltin(std::string_view path) const;
  // Whether a built-in file has this very text.
  bool isBuiltinText(std::string_view text) const;
  std::span<const EmbeddedFile> library() const { return library_; }

  // As clang shows it: the place, the message, the line with a caret, the notes.
  std::string render(const Diagnostic& diagnostic) const;

 private:
  std::string excerpt(const Location& location) const;

  std::span<const EmbeddedFile> library_;
  std::map<std::string, std::string> texts_;
};

// `file:line:column`, as far as they are known.
std::string describe(const Location& location);

}  // namespace tenon
