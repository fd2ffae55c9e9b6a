// One side of a `tenon diff`: its ops, over a library in which its own files come before the built-in ones.
#pragma once

#include <map>

#include "runtime/loaded_op.h"

namespace tenon::cli {

class DiffSide {
 public:
  // A route file, a .tn file, or a folder of them.
  explicit DiffSide(const std::string& path);
  DiffSide(const DiffSide&) = delete;

  // An op of a route file, or a kernel that no route file names.
  struct Subject {
    std::string name;
    std::string place;  // its file, from the folder
    RouteTable table;
  };
  const std::vector<Subject>& subjects() const { return subjects_; }
  // Whether one of its files stands in for one of the built-in library.
  bool editsLibrary() const { return editsLibrary_; }

  Sources& sources() { return *sources_; }
  // All that decides the op's routing: the text of its route file, and of each source that it loads.
  std::set<std::string_view> textsOf(const LoadedOp& loaded);
  // The path on disk of a file that was found through the library.
  std::string shownPath(const std::string& path) const;

 private:
  void buildLibrary();
  void markUsersFiles();
  void findSubjects(const std::string& root);

  std::vector<std::string> files_;
  Sources disk_;
  std::vector<EmbeddedFile> library_;
  std::optional<Sources> sources_;
  std::vector<Subject> subjects_;
  bool editsLibrary_ = false;
};

}  // namespace tenon::cli
