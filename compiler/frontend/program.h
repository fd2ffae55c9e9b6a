// The declarations of some source files and of all that they use.
//
// A user's file sees the user's declarations first, and then the library's. The library's files see only their own. So
// one word can mean two things, and each declaration has a full name that means only it: `silu` as a rule, but
// `tenon::silu` for the library's once the user declares a `silu`. Names without a place are full names.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/ast.h"
#include "contracts/sources.h"

namespace tenon {

class Program {
 public:
  explicit Program(Sources& sources) : sources_(sources) {}

  // A file that has the text of one that is already loaded is passed over, wherever it lies.
  void load(const std::string& path);

  // Whether the place is in a built-in file, or in an unchanged copy of one that uses only such files.
  bool isLibrary(const Location& place) const;
  // The full name of what `name` means at `place`, whether or not anything is declared under it.
  std::string fullName(const std::string& name, const Location& place) const;
  // Likewise for the member `name` that is declared at `place` in a codec of `type`.
  std::string fullName(const std::string& type, const std::string& name, const Location& place) const;
  // For the end of a message about an unknown name: the built-in file that declares it. Empty if none does.
  std::string hintAt(const std::string& name) const;
  // A full name as it is written in a source.
  static std::string writtenName(const std::string& fullName);

  const std::set<std::string>& usersNames() const { return usersNames_; }
  bool declares(const std::string& name) const { return names_.contains(name); }
  template <class Kind>
  const Kind* find(const std::string& name) const {
    const auto found = names_.find(name);
    return found == names_.end() ? nullptr : std::get_if<Kind>(found->second);
  }
  template <class Kind>
  const Kind* find(const Expr& name) const {
    return find<Kind>(fullName(name.text, name.location));
  }
  // Ops have names of their own, so one may be called as a kernel is. The user's comes first, outside the library.
  const ast::Op* findOp(const std::string& name, const Location& place = {}) const;
  // The codec that gives members to a type, as code at `place` sees it.
  const ast::Codec* findCodec(const std::string& type, const Location& place = {}) const;
  // A user's codec for a type leaves the other members of the library's codec in sight.
  const ast::Member* findMember(const std::string& type, const std::string& name, const Location& place) const;
  // The codec whose members need no type in front at `place`, in a member of `self`.
  const ast::Codec* codecAround(const std::string& self, const Location& place) const;
  // The codec or the layout that declares a format; null for any other name.
  const ast::Codec* findFormat(const std::string& type) const;
  // The types that have a codec's members.
  std::vector<std::string> typesOf(const ast::Codec& codec) const;
  // The type that a layout's format is made of; empty for any other type.
  std::string baseOf(const std::string& type) const;
  // The codec that an entry such as `q4_0.value` is a member of; null for any other entry.
  const ast::Codec* codecOfEntry(const std::string& name) const;
  // A kernel or a motif, as `mat_vec` or `q4_0.value`.
  const ast::Function& entry(const std::string& name) const;
  // How an operand's type lies in memory; none for an unknown type. `int` is the result of a motif that runs alone.
  std::optional<Storage> storageOf(const std::string& type) const;
  // The element types and the formats.
  std::vector<std::string> typeNames() const;
  const std::deque<ast::Declaration>& declarations() const { return declarations_; }

  // The user's files that add types to a set of the library.
  std::vector<std::string> filesThatAdd() const;
  // The element types and formats that a list names, with its sets written out.
  std::vector<std::string> expand(const std::vector<Expr>& members) const;

 private:
  void load(const std::string& path, int depth);
  bool isLibraryFile(const std::string& path);
  void declareAll();
  void declare(const ast::Declaration& declaration);
  void declareName(const std::string& name, const ast::Declaration& declaration);
  void declareMembers(const ast::Codec& codec);
  void declareLayout(const ast::Declaration& declaration);

  Sources& sources_;
  std::map<std::string, bool> isLibrary_;               // by path
  std::set<std::pair<std::string_view, bool>> loaded_;  // each text of `sources_`, and whether as the library's
  std::deque<ast::Declaration> declarations_;
  std::set<std::string> usersNames_;

  // These are by full name, and are made anew by each load, which may change full names.
  std::map<std::string, const ast::Declaration*> names_;
  std::map<std::string, std::vector<Expr>> additions_;          // to each set
  std::map<std::pair<std::string, bool>, const ast::Op*> ops_;  // by name, and by whether it is the library's
  std::map<std::string, const ast::Codec*> codecs_;             // of formats, and the library's for other types
  std::map<std::string, const ast::Codec*> usersCodecs_;        // `codec E in ...`, by type
  std::map<std::string, std::vector<std::string>> layouts_;     // the formats of each
  std::map<std::string, std::string> bases_;                    // of those formats
};

}  // namespace tenon
