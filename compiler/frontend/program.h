// The declarations of some source files and of all that they use, in one namespace.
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

  template <class Kind>
  const Kind* find(const std::string& name) const {
    const auto found = names_.find(name);
    return found == names_.end() ? nullptr : std::get_if<Kind>(found->second);
  }
  // The codec of a format, or the one that gives members to an element type.
  const ast::Codec* findCodec(const std::string& type) const;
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

  // The element types and formats that a list names, with its sets written out.
  std::vector<std::string> expand(const std::vector<Expr>& members) const;

 private:
  void load(const std::string& path, int depth);
  void declare(const ast::Declaration& declaration);
  void declareName(const std::string& name, const ast::Declaration& declaration);
  void declareLayouts();

  Sources& sources_;
  std::set<std::string_view> loaded_;  // the texts, which `sources_` owns
  std::deque<ast::Declaration> declarations_;
  std::map<std::string, const ast::Declaration*> names_;
  std::map<std::string, const ast::Codec*> codecs_;
  std::map<std::string, std::vector<std::string>> layouts_;  // the formats of each
};

}  // namespace tenon
