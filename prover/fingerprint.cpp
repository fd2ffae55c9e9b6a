// Works on tokens, not on the syntax tree, so that no feature of the language can be forgotten.
#include "prover/fingerprint.h"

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

// It takes each struct apart, so that a new field does not compile until it is hashed.
class TableHasher {
 public:
  template <class... Parts>
  void addAll(const Parts&... parts) {
    (add(parts), ...);
  }

  Hasher hasher{"routes"};

 private:
  void add(int64_t number) { hasher.add(number); }
  void add(const std::string& text) { hasher.add(text); }
  void add(const Expr& expr) { add(print(expr)); }
  void add(const Located& located) { add(located.text); }
  void add(const TypeFilter& filter) {
    const auto& [name, types] = filter;
    addAll(name, types);
  }
  void add(const Condition& condition) {
    const auto& [location, types, predicates] = condition;
    addAll(types, predicates);
  }
  void add(const Step& step) {
    const auto& [kernel, names] = step;
    addAll(kernel, names);
  }
  void add(const Route& route) {
    const auto& [kernel, when, tuning, steps, isInherited, isInvariant] = route;
    addAll(kernel, when, tuning, steps, isInherited, isInvariant);
  }
  void add(const RouteTable& table) {
    const auto& [op, sources, admits, routes, operands, model, batch, broadcast, invariantRoutes] = table;
    addAll(op, admits, routes, operands, model, batch, broadcast, invariantRoutes);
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
};

}  // namespace

Digest fingerprintOf(const RouteTable& table) {
  TableHasher parts;
  parts.addAll(table);
  return parts.hasher.finish();
}

Fingerprints::Fingerprints(Sources& sources, const Program& program) {
  const std::deque<ast::Declaration>& declarations = program.declarations();
  std::map<std::string, std::vector<size_t>> files;
  for (size_t i = 0; i < declarations.size(); ++i) {
    files[ast::locationOf(declarations[i]).file].push_back(i);
    if (const auto* function = std::get_if<ast::Function>(&declarations[i])) functions_[function->name] = i;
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
      for (; length > 0 && !tokens.atEnd(); --length) {
        const Token& token = tokens.take();
        // `> >` is no shift.
        hasher.add(token.text).add(token.text == ">" && token.text.end() == tokens.peek().text.begin() ? 1 : 0);
        if (token.kind == TokenKind::Name) parts_[own[i]].names.insert(token.text);
      }
      parts_[own[i]].digest = hasher.finish();
    }
  }
}

Digest Fingerprints::ofEntry(const std::string& entry) const {
  std::vector<bool> isReached(parts_.size(), true);
  for (const auto& [name, part] : functions_) isReached[part] = name == entry;
  std::vector<size_t> pending;
  for (size_t part = 0; part < parts_.size(); ++part) {
    if (isReached[part]) pending.push_back(part);
  }
  for (size_t i = 0; i < pending.size(); ++i) {
    for (const std::string_view name : parts_[pending[i]].names) {
      const auto named = functions_.find(name);
      if (named == functions_.end() || isReached[named->second]) continue;
      isReached[named->second] = true;
      pending.push_back(named->second);
    }
  }
  Hasher hasher("entry");
  hasher.add(entry);
  for (const size_t part : pending) hasher.add(parts_[part].digest);
  return hasher.finish();
}

Digest Fingerprints::ofAll() const {
  Hasher hasher("program");
  for (const Part& part : parts_) hasher.add(part.digest);
  return hasher.finish();
}

}  // namespace tenon
