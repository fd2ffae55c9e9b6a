// Prints results as text or as JSON.
#pragma once

#include <llvm/Support/JSON.h>

#include "contracts/contract.h"
#include "contracts/sources.h"
#include "runtime/library.h"
#include "tools/cli/options.h"

namespace tenon::cli {

// A string that is valid in JSON whatever its bytes.
llvm::json::Value jsonText(const std::string& text);
llvm::json::Object toJson(const Diagnostic& diagnostic);
llvm::json::Array toJson(const std::vector<Failure>& failures);

template <class Map>
llvm::json::Object objectOf(const Map& map) {
  llvm::json::Object object;
  for (const auto& [name, value] : map) object[name] = value;
  return object;
}

// `1.5 MiB`
std::string spellBytes(int64_t bytes);

// `K = 90 breaks multiple_of(K, 4)`
std::string describe(const Failure& failure);
// At the predicate, with a note for each call that leads to it.
Diagnostic diagnose(const Failure& failure);

// A command fills in both forms, and the chosen one is printed. JSON and results go to standard output; errors in text
// go to standard error.
class Report {
 public:
  explicit Report(bool isJson, std::span<const EmbeddedFile> library = {}) : isJson_(isJson), sources_(library) {}

  Sources& sources() { return sources_; }
  llvm::json::Object json;

  template <class... Parts>
  void line(const Parts&... parts) {
    text_ += concat(parts..., "\n");
  }
  void show(const Diagnostic& diagnostic) { text_ += sources_.render(diagnostic); }

  Exit finish(const char* status, Exit exit = Exit::Done);
  Exit refused(const std::string& op, const std::vector<Failure>& failures);
  Exit fault(const Diagnostic& diagnostic);
  Exit error(const Diagnostic& diagnostic);

 private:
  bool isJson_;
  Sources sources_;
  std::string text_;
  std::string errors_;
};

}  // namespace tenon::cli
