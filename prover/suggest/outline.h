// Who has a contract, and who depends on it.
#pragma once

#include <optional>

#include "compiler/frontend/program.h"
#include "prover/suggest/draft.h"

namespace tenon {

// A kernel, a motif or a named contract. Its number in an `Outline` does not change when predicates are edited.
struct Owner {
  std::string name;
  Location location;
  std::string root;                   // a file that loads it
  std::vector<Expr> contract = {};    // as written
  std::vector<Expr> writtenOut = {};  // the same, with the predicates of named contracts in their place
  std::optional<ast::Function> function = {};
  std::vector<std::string> entries = {};  // what the prover calls it; a codec's member has a name for each type
  bool isBuiltin = false;
  bool isCondition = false;       // a named contract that some expression reads as a value
  bool testsLayout = false;       // its values may depend on an alignment or a stride
  std::set<size_t> reaches = {};  // itself, and all that it may call or name, however indirectly
  std::set<size_t> users = {};    // the functions whose own contract this is, or is a part of
  std::set<int64_t> literals = {};
  Values constants = {};     // those of the files that are plain numbers
  Values elementBytes = {};  // by view, the least that its types have
};

struct Outline {
  // Opens each file that `paths` use in `draft`.
  Outline(Draft& draft, const std::vector<std::string>& paths);

  // Those outside the built-in library, each after the motifs that its users call.
  std::vector<size_t> calleesFirst() const;

  std::vector<Owner> owners;
  std::map<std::string, Diagnostic> unloaded;  // by path
};

// The value of an expression of literals and `constants`.
std::optional<int64_t> evaluateConstant(const Expr& expr, const Values& constants);

}  // namespace tenon
