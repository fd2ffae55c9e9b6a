// `tenon lint`
#include <algorithm>
#include <filesystem>

#include <llvm/ADT/StringRef.h>

#include "dispatcher/dispatcher.h"
#include "runtime/loaded_op.h"
#include "tools/cli/commands.h"

namespace tenon::cli {
namespace {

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
    std::sort(files.begin() + static_cast<std::ptrdiff_t>(before), files.end());
  }
  return files;
}

std::vector<Diagnostic> lintSource(Sources& sources, const std::string& path) {
  Program program(sources);
  program.load(path);
  return Compiler(program).check(path);
}

void lintRoutes(Sources& sources, const std::string& path) {
  const LoadedOp loaded(sources, readRoutes(sources, path));
  const Op& op = loaded.op();
  // Making a dispatcher checks the predicates of `admits` and `when` for its types.
  for (const auto& [kernel, signature] : op.signatures()) {
    for (const TypeNames& types : signature.listTypes())
      Dispatcher(op, op.completeTypes(types), kArchitectures.front());
  }
}

}  // namespace

Exit lint(const Options& options, Report& report) {
  const std::vector<std::string> files = listFiles(options.paths);
  std::vector<Diagnostic> found;
  const auto add = [&found](const Diagnostic& diagnostic) {
    // An error in a file shows again in each file that uses it.
    if (std::ranges::count(found, diagnostic.location, &Diagnostic::location) == 0) found.push_back(diagnostic);
  };
  for (const std::string& path : files) {
    try {
      if (isRouteFile(path)) {
        lintRoutes(report.sources(), path);
      } else {
        std::ranges::for_each(lintSource(report.sources(), path), add);
      }
    } catch (const Error& error) {
      if (error.diagnostic().rule == Rule::Usage) throw;
      add(error.diagnostic());
    }
  }
  llvm::json::Array diagnostics;
  for (const Diagnostic& diagnostic : found) {
    diagnostics.push_back(toJson(diagnostic));
    report.show(diagnostic);
  }
  report.json["diagnostics"] = std::move(diagnostics);
  report.line(files.size(), files.size() == 1 ? " file, " : " files, ", found.size(), " syntax or type ",
              found.size() == 1 ? "error" : "errors");
  return found.empty() ? report.finish("ok") : report.finish("error", Exit::Finding);
}

}  // namespace tenon::cli
