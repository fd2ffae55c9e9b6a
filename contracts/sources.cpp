// Reads source files, and renders diagnostics against them.
#include "contracts/sources.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace tenon {

namespace fs = std::filesystem;

namespace {

// Whether it is the path with any of its folders left out.
bool isShortFor(std::string_view name, std::string_view path) {
  const std::string_view file = name.substr(name.rfind('/') + 1);
  if (file != path.substr(path.rfind('/') + 1)) return false;
  const fs::path whole(path);
  auto next = whole.begin();
  for (const fs::path& part : fs::path(name)) {
    next = std::find(next, whole.end(), part);
    if (next == whole.end()) return false;
    ++next;
  }
  return true;
}

}  // namespace

void Sources::add(const std::string& path, std::string text) {
  if (text.size() > kMaxSourceBytes) failUsage(path, " is larger than the limit of ", kMaxSourceBytes, " bytes");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) failUsage(path, " is UTF-16; save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  // A carriage return ends a line too, alone or before a line feed. Columns stay as they are.
  for (size_t i = text.find('\r'); i != std::string::npos; i = text.find('\r', i + 1)) {
    text[i] = text[i + 1] == '\n' ? ' ' : '\n';
  }
  texts_.try_emplace(path, std::move(text));
}

std::string_view Sources::read(const std::string& path) {
  if (const auto found = texts_.find(path); found != texts_.end()) return found->second;
  for (const EmbeddedFile& file : library_) {
    if (path.starts_with(kBuiltinPrefix) && file.path == std::string_view(path).substr(kBuiltinPrefix.size())) {
      return texts_[path] = file.text;
    }
  }
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxSourceBytes + 1, '\0');
  if (file) file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) failUsage("cannot read ", path, ": ", std::generic_category().message(errno));
  add(path, text.substr(0, file.gcount()));
  return texts_.at(path);
}

std::string Sources::findBuiltin(std::string_view name) const {
  for (const EmbeddedFile& file : library_) {
    if (isShortFor(name, file.path)) return concat(kBuiltinPrefix, file.path);
  }
  return {};
}

bool Sources::isBuiltin(std::string_view path) const {
  if (!path.starts_with(kBuiltinPrefix)) return false;
  path.remove_prefix(kBuiltinPrefix.size());
  return std::ranges::none_of(library_, [&](const EmbeddedFile& file) { return file.isUsers && file.path == path; });
}

bool Sources::isBuiltinText(std::string_view text) const {
  return std::ranges::any_of(library_, [&](const EmbeddedFile& file) { return !file.isUsers && file.text == text; });
}

std::string Sources::find(const std::string& name, const Location& user) const {
  if (!user.file.starts_with(kBuiltinPrefix)) {
    const std::string beside = (fs::path(user.file).parent_path() / name).lexically_normal().string();
    std::error_code error;
    if (texts_.contains(beside) || fs::is_regular_file(beside, error)) return beside;
  }
  return findBuiltin(name);
}

std::string Sources::resolve(const std::string& name, const Location& user) const {
  std::string path = find(name, user);
  if (path.empty()) fail(Rule::Type, user, "there is no file '", name, "' beside this one or in the built-in library");
  return path;
}

std::string describe(const Location& location) {
  if (location.line == 0) return location.file;
  return concat(location.file, ":", location.line, ":", location.column);
}

std::string Sources::excerpt(const Location& location) const {
  const auto found = texts_.find(location.file);
  if (found == texts_.end() || location.line < 1) return {};
  std::string_view line = found->second;
  for (int skipped = 1; skipped < location.line; ++skipped) {
    const size_t end = line.find('\n');
    if (end == std::string_view::npos) return {};
    line.remove_prefix(end + 1);
  }
  line = line.substr(0, line.find('\n'));

  constexpr size_t kWidth = 160;  // of a long line, only the part around the column
  const size_t column = std::min<size_t>(std::max(location.column, 1) - 1, line.size());
  const size_t first = column > kWidth ? column - kWidth / 2 : 0;
  std::string shown(line.substr(first, kWidth + kWidth / 2));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  shown.erase(shown.find_last_not_of(' ') + 1);
  const size_t indent = column - first;
  const size_t length = std::clamp<size_t>(location.length, 1, shown.size() > indent ? shown.size() - indent : 1);
  return concat("  ", shown, "\n  ", std::string(indent, ' '), "^", std::string(length - 1, '~'), "\n");
}

std::string Sources::render(const Diagnostic& diagnostic) const {
  const auto place = [](const Location& location) { return location.file.empty() ? "tenon" : describe(location); };
  std::string text = concat(place(diagnostic.location),
                            diagnostic.severity == Severity::Error ? ": error: " : ": warning: ", diagnostic.message);
  if (diagnostic.rule != Rule::Usage) text += concat(" [", nameOf(diagnostic.rule), "]");
  text += "\n" + excerpt(diagnostic.location);
  for (const Note& note : diagnostic.notes) text += concat(place(note.location), ": note: ", note.message, "\n");
  return text;
}

}  // namespace tenon
