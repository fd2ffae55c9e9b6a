// Finds the files, the ops and the kernels under a path.
#include "tools/cli/lint/diff_side.h"

#include <filesystem>

#include "runtime/library.h"
#include "tools/cli/lint/paths.h"

namespace tenon::cli {

namespace fs = std::filesystem;

DiffSide::DiffSide(const std::string& path) : files_(listFiles({path})) {
  buildLibrary();
  findSubjects(path);
}

// A name finds the first file that ends with it: a copy at the library's own path, any other own file, a built-in one.
void DiffSide::buildLibrary() {
  std::vector<EmbeddedFile> others;
  for (const std::string& file : files_) {
    if (isRouteFile(file)) continue;
    bool isAtSamePath = false;
    for (const EmbeddedFile& builtin : builtinLibrary()) {
      isAtSamePath = isAtSamePath || file.ends_with(builtin.path);
      editsLibrary_ = editsLibrary_ || fs::path(file).filename() == fs::path(builtin.path).filename();
    }
    (isAtSamePath ? library_ : others).push_back({file, disk_.read(file)});
  }
  library_.insert(library_.end(), others.begin(), others.end());
  markUsersFiles();
  const size_t own = library_.size();
  for (const EmbeddedFile& builtin : builtinLibrary()) {
    // A `use` that spells the library's folders finds the copy too, wherever that lies.
    const auto isCopy = [&](const EmbeddedFile& file) {
      return fs::path(file.path).filename() == fs::path(builtin.path).filename();
    };
    const auto copy = std::find_if(library_.begin(), library_.begin() + own, isCopy);
    const std::string_view text = copy == library_.begin() + own ? builtin.text : copy->text;
    library_.push_back({builtin.path, text});
  }
  sources_.emplace(library_);
}

// The version's part of the library is its files with built-in names, and all that those name in turn.
void DiffSide::markUsersFiles() {
  std::vector<std::string_view> pending;
  const auto hasBuiltinName = [](const fs::path& file) {
    return std::ranges::any_of(
        builtinLibrary(), [&](const EmbeddedFile& each) { return fs::path(each.path).filename() == file.filename(); });
  };
  for (const std::string& file : files_) {
    if (hasBuiltinName(file)) pending.push_back(disk_.read(file));
  }
  for (EmbeddedFile& file : library_) file.isUsers = !hasBuiltinName(file.path);
  while (!pending.empty()) {
    const std::string_view text = pending.back();
    pending.pop_back();
    for (EmbeddedFile& file : library_) {
      if (!file.isUsers || text.find(fs::path(file.path).filename().string()) == std::string_view::npos) continue;
      file.isUsers = false;
      pending.push_back(file.text);
    }
  }
}

void DiffSide::findSubjects(const std::string& root) {
  const auto placeOf = [&](const std::string& file) { return fs::path(file).lexically_relative(root).string(); };
  std::set<std::pair<std::string, std::string_view>> routed;  // each kernel with the text of its file
  for (const std::string& file : files_) {
    if (!isRouteFile(file)) continue;
    const RouteTable table = readRoutes(sources(), file);
    const LoadedOp loaded(sources(), table);
    for (const auto& [kernel, signature] : loaded.op().signatures())
      routed.emplace(kernel, sources().read(signature.location.file));
    subjects_.push_back({table.op.text, placeOf(file), table});
  }
  for (const std::string& file : files_) {
    if (isRouteFile(file)) continue;
    const std::string_view text = sources().read(file);
    for (const ast::Declaration& declaration : ast::parse(text, file)) {
      const auto* function = std::get_if<ast::Function>(&declaration);
      if (function != nullptr && function->isKernel && !routed.contains({function->name, text}))
        subjects_.push_back({function->name, placeOf(file), routeTo(sources(), file, function->name)});
    }
  }
}

std::set<std::string_view> DiffSide::textsOf(const LoadedOp& loaded) {
  std::set<std::string_view> texts{sources().read(loaded.op().table().op.location.file)};
  for (const ast::Declaration& declaration : loaded.program().declarations())
    texts.insert(sources().read(ast::locationOf(declaration).file));
  return texts;
}

std::string DiffSide::shownPath(const std::string& path) const {
  if (!path.starts_with(kBuiltinPrefix)) return path;
  const auto file = std::ranges::find(library_, path.substr(kBuiltinPrefix.size()), &EmbeddedFile::path);
  if (file == library_.end()) return path;
  const auto origin = std::ranges::find(library_, file->text.data(), [](const auto& each) { return each.text.data(); });
  return std::ranges::count(files_, origin->path) > 0 ? std::string(origin->path) : path;
}

}  // namespace tenon::cli
