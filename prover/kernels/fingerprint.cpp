// Works on tokens, not on the syntax tree, so that no feature of the language can be forgotten.
#include "prover/kernels/fingerprint.h"

#include <llvm/ADT/StringExtras.h>

namespace tenon {
namespace {

bool standsBefore(const Token& token, const Location& place) {
  return std::pair(token.line, token.column) < std::pair(place.line, place.column);
}

// How many tokens lie before the declaration that has its name at `next`.
size_t lengthBefore(const Tokens& tokens, const Location& next) {
  size_t length = 0;
  for (size_t i = 0; tokens.peek(i).kind != TokenKind::End && standsBefore(tokens.peek(i), next); ++i) {
    if (tokens.at(";", i) || tokens.at("}", i)) length = i + 1;
  }
  return length;
}

// Types always count, since a value can have one whose name is not written.
bool countsOnlyByName(const ast::Declaration& declaration) {
  return std::holds_alternative<ast::Function>(declaration) || std::holds_alternative<ast::Constant>(declaration) ||
         std::holds_alternative<NamedContract>(declaration) || std::holds_alternative<ast::Op>(declaration);
}

// It takes each struct apart, so that a new field does not compile until it is hashed.
class TableHasher {
 public:
  explicit TableHasher(const std::set<std::string>& usersNames) : usersNames_(usersNames) {}

  template <class... Parts>
  void addAll(const Parts&... parts) {
    (add(parts), ...);
  }

  Hasher hasher{"routes"};
  std::set<std::string> words;
  std::set<std::string> kernels;

 private:
  void add(int64_t number) { hasher.add(number); }
  // A user's name means something else in a route file of the library.
  void add(const std::string& text, const Location& place = {}) {
    hasher.add(text);
    const auto isInWord = [](char c) { return llvm::isAlnum(c) || c == '_'; };
    for (llvm::StringRef rest = text; !(rest = rest.drop_until(isInWord)).empty(); rest = rest.drop_while(isInWord)) {
      const std::string& word = *words.insert(rest.take_while(isInWord).str()).first;
      hasher.add(usersNames_.contains(word) && place.file.starts_with(kBuiltinPrefix) ? 1 : 0);
    }
  }
  void add(const Expr& expr) { add(print(expr), expr.location); }
  void add(const Located& located) { add(located.text, located.location); }
  void add(const TypeFilter& filter) {
    const auto& [name, types] = filter;
    addAll(name, types);
  }
  void add(const Condition& condition) {
    const auto& [location, types, predicates] = condition;
    addAll(types, predicates);
  }
  void add(const Step& step) {
    const auto& [kernel, names, callee] = step;
    addAll(kernel, names, callee != nullptr);
    if (callee) add(*callee);
  }
  void add(const Merge& merge) {
    const auto& [name, axes] = merge;
    addAll(name, axes[0], axes[1]);
  }
  void add(const Route& route) {
    const auto& [kernel, when, tuning, steps, isInherited, isInvariant] = route;
    addAll(kernel, when, tuning, steps, isInherited, isInvariant);
    for (const Step& step : route.listSteps()) kernels.insert(step.kernel.text);
  }
  void add(const RouteTable& table) {
    // The declaration counts through the op's name.
    const auto& [op, sources, admits, routes, operands, model, batch, broadcast, invariantRoutes, merge, declaration,
                 isBound, isCalledInvariantly, warning] = table;
    addAll(op, admits, routes, operands, model, batch, broadcast, invariantRoutes, merge, isCalledInvariantly);
  }
  template <class Item>
  void add(const std::vector<Item>& items) {
    add(std::ssize(items));
    for (const Item& item : items) add(item);
  }
  template <class Item>
  void add(const std::map<std::string, Item>& items) {
    add(std::ssize(items));
    for (const auto& [name, item] : items) addAll(name, item);
  }

  const std::set<std::string>& usersNames_;
};

}  // namespace

Fingerprints::Fingerprints(Sources& sources, const Program& program) : usersNames_(program.usersNames()) {
  const std::deque<ast::Declaration>& declarations = program.declarations();
  std::map<std::string, std::vector<size_t>> files;
  for (size_t i = 0; i < declarations.size(); ++i) {
    files[ast::locationOf(declarations[i]).file].push_back(i);
    if (std::holds_alternative<ast::Op>(declarations[i])) declaredOps_.insert(ast::nameOf(declarations[i]));
    if (countsOnlyByName(declarations[i])) named_.emplace(ast::nameOf(declarations[i]), i);
  }
  parts_.resize(declarations.size());
  for (const auto& [file, own] : files) {
    Tokens tokens(sources.read(file), {file, 1, 1});
    for (size_t i = 0; i < own.size(); ++i) {
      // What a `use` brings is among the declarations.
      while (tokens.accept("use")) {
        tokens.take();
        tokens.take();
      }
      size_t length = i + 1 < own.size() ? lengthBefore(tokens, ast::locationOf(declarations[own[i + 1]])) : SIZE_MAX;
      Hasher hasher("declaration");
      hasher.add(program.isLibrary({file}) ? 1 : 0);
      Hasher places("places");
      places.add(file);
      for (; length > 0 && !tokens.atEnd(); --length) {
        const Token& token = tokens.take();
        // `> >` is no shift.
        hasher.add(token.text).add(token.text == ">" && token.text.end() == tokens.peek().text.begin() ? 1 : 0);
        places.add(token.line).add(token.column);
        if (token.kind == TokenKind::Name) parts_[own[i]].names.insert(token.text);
      }
      parts_[own[i]].digest = hasher.finish();
      parts_[own[i]].places = places.add(parts_[own[i]].digest).finish();
    }
  }
}

Digest Fingerprints::ofEntry(const std::string& entry, bool withPlaces) const {
  return ofReach(Hasher("entry").add(entry), {Program::writtenName(entry)}, withPlaces);
}

Digest Fingerprints::ofOp(const RouteTable& table) const {
  TableHasher parts(usersNames_);
  parts.addAll(table);
  return ofReach(parts.hasher, parts.words, /*withPlaces=*/false);
}

Digest Fingerprints::ofRoutes(const RouteTable& table) const {
  TableHasher parts(usersNames_);
  parts.addAll(table);
  for (const std::string& kernel : parts.kernels) parts.words.erase(kernel);
  if (declaredOps_.contains(table.op.text)) parts.words.insert(table.op.text);
  return ofReach(parts.hasher, parts.words, /*withPlaces=*/false);
}

Digest Fingerprints::ofReach(Hasher hasher, const std::set<std::string>& names, bool withPlaces) const {
  std::vector<bool> isReached(parts_.size(), true);
  for (const auto& [name, part] : named_) isReached[part] = names.contains(name);
  std::vector<size_t> pending;
  for (size_t part = 0; part < parts_.size(); ++part) {
    if (isReached[part]) pending.push_back(part);
  }
  for (size_t i = 0; i < pending.size(); ++i) {
    for (const std::string_view name : parts_[pending[i]].names) {
      for (const auto& [same, part] : llvm::make_range(named_.equal_range(name))) {
        if (!isReached[part]) pending.push_back(part);
        isReached[part] = true;
      }
    }
  }
  // The order in which a program loads its files means nothing.
  std::set<Digest> digests;
  for (const size_t part : pending) digests.insert(withPlaces ? parts_[part].places : parts_[part].digest);
  for (const Digest& digest : digests) hasher.add(digest);
  return hasher.finish();
}

Digest Fingerprints::ofAll() const {
  Hasher hasher("program");
  for (const Part& part : parts_) hasher.add(part.digest);
  return hasher.finish();
}

}  // namespace tenon
