// The ops of one device, by their names.
#pragma once

#include <set>

#include "api/served_op.h"

namespace tenon::api {

// Any number of threads may use it. An op lives as long as its context, also after another has taken its name, because
// a graph may hold its kernels.
class Context {
 public:
  explicit Context(const tenon_context_options& options);
  ~Context();

  Environment& environment() { return environment_; }

  // Loads a built-in op at its first use.
  ServedOp& find(std::string_view name);
  // Null ends the list, which lives as long as the context.
  const char* const* listOps();
  // `text` may be null. If it fails, nothing has changed.
  void load(const std::string& path, const char* text);
  void copyLoads(Context& source);
  // Of an element type, or of a format of any op.
  Storage storageOf(const tenon_tensor& tensor);
  tenon_counters counters();

 private:
  using Texts = std::map<std::string, std::string>;

  struct Load {
    std::string path;
    bool isText = false;
    Sources sources;  // once it is done, with all that it has read
  };

  static std::unique_ptr<Sources> makeSources(const Texts& texts);
  ServedOp& add(std::unique_ptr<ServedOp> op);

  void perform(Load load);
  void addFormats(const std::string& path, Sources& sources, const Program& program);

  Environment environment_;
  bool isBatchInvariant_;
  std::mutex mutex_;
  Texts texts_;  // that stand for files
  std::vector<Load> loads_;
  std::vector<std::unique_ptr<ServedOp>> ops_;
  std::map<std::string, ServedOp*, std::less<>> names_;
  std::set<std::string> builtins_;      // those of `names_`
  std::vector<std::string> additions_;  // the files that add formats to the library's
  Texts additionTexts_;                 // of those, and of all that they use
  TextPool pool_;
  std::map<std::set<std::string>, const char* const*> lists_;  // that `listOps` has given
};

}  // namespace tenon::api
