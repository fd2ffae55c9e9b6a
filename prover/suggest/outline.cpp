// Reads the owners of contracts out of programs, and links them by the names that they mention.
#include "prover/suggest/outline.h"

#include <algorithm>
#include <utility>

#include "prover/kernels/prover.h"

namespace tenon {
namespace {

struct Mentions {
  std::set<std::string> values;  // anywhere but as a whole predicate; a member has a dot before its name
  std::set<std::string> predicates;
  std::set<int64_t> literals;

  void add(const Expr& expr) {
    if (expr.kind == Expr::Kind::Name) values.insert(expr.text);
    if (expr.kind == Expr::Kind::Member) values.insert("." + expr.text);
    if (expr.kind == Expr::Kind::Integer) literals.insert(expr.integer);
    for (const Expr& each : expr.operands) add(each);
    for (const Expr& each : expr.generics) add(each);
  }
  void add(const std::vector<ast::Stmt>& body) {
    for (const ast::Stmt& stmt : body) {
      for (const Expr& expr : stmt.exprs) add(expr);
      if (stmt.type) add(*stmt.type);
      if (stmt.motif) add(stmt.motif->body);
      add(stmt.body);
      add(stmt.orElse);
    }
  }
  void addPredicate(const Expr& expr) {
    if (expr.callee().empty()) return add(expr);
    predicates.emplace(expr.callee());
    for (size_t i = 1; i < expr.operands.size(); ++i) add(expr.operands[i]);
  }
};

Mentions mentionsOf(const Owner& owner) {
  Mentions mentions;
  for (const Expr& predicate : owner.contract) mentions.addPredicate(predicate);
  if (owner.function) {
    mentions.add(owner.function->body);
    for (const Expr& extent : owner.function->grid) mentions.add(extent);
    mentions.add(owner.function->threads);
  }
  return mentions;
}

void writeOut(const Program& program, const std::vector<Expr>& contract, std::vector<Expr>& into, int& budget) {
  for (const Expr& predicate : contract) {
    if (--budget < 0) return;
    const auto* named = predicate.callee().empty() ? nullptr : program.find<NamedContract>(predicate.operands[0]);
    if (named != nullptr && named->parameters.size() + 1 == predicate.operands.size()) {
      writeOut(program, substitute(*named, predicate), into, budget);
    } else {
      into.push_back(predicate);
    }
  }
}

Values elementBytesOf(const Program& program, const ast::Function& function) {
  Values bytes;
  for (const ast::Field& parameter : function.parameters) {
    if (parameter.type.kind != Expr::Kind::Index || parameter.type.operands[0].generics.size() != 1) continue;
    const std::string& element = parameter.type.operands[0].generics[0].text;
    const auto generic = std::ranges::find(function.typeParameters, element, &ast::TypeSet::name);
    const bool isGeneric = generic != function.typeParameters.end();
    for (const std::string& type : isGeneric ? program.expand(generic->members) : std::vector{element}) {
      const int64_t size = program.storageOf(type).value_or(Storage{}).unitBytes;
      int64_t& least = bytes.try_emplace(parameter.name, size).first->second;
      least = std::min(least, size);
    }
  }
  return bytes;
}

std::vector<Owner> ownersOf(const Program& program, const std::string& root) {
  std::vector<Owner> owners;
  Values constants;
  const auto addFunction = [&](const ast::Function& function, const std::string& prefix) {
    Owner& owner = owners.emplace_back(Owner{prefix + function.name, function.location, root, function.contract});
    owner.function = function;
    owner.elementBytes = elementBytesOf(program, function);
    if (function.location.file.starts_with(kBuiltinPrefix)) return;
    for (const std::string& entry : entriesOf(program, function.location.file)) {
      if (&program.entry(entry) == &function) owner.entries.push_back(entry);
    }
  };
  Location lastPlane;
  for (const ast::Declaration& declaration : program.declarations()) {
    if (const auto* function = std::get_if<ast::Function>(&declaration)) {
      addFunction(*function, "");
    } else if (const auto* named = std::get_if<NamedContract>(&declaration)) {
      owners.push_back({named->name, named->location, root, named->predicates});
    } else if (const auto* constant = std::get_if<ast::Constant>(&declaration)) {
      if (const auto value = evaluateConstant(constant->value, constants)) constants[constant->name] = *value;
    } else if (const auto* codec = std::get_if<ast::Codec>(&declaration)) {
      // The formats of a family have one text.
      if (!codec->planes.empty() &&
          std::exchange(lastPlane, codec->planes.front().location) == codec->planes.front().location)
        continue;
      for (const ast::Member& member : codec->members) {
        if (const auto* motif = std::get_if<ast::Function>(&member)) addFunction(*motif, codec->name + ".");
      }
    }
  }
  for (Owner& owner : owners) {
    int budget = kMaxNesting;
    writeOut(program, owner.contract, owner.writtenOut, budget);
    owner.isBuiltin = owner.location.file.starts_with(kBuiltinPrefix);
    owner.constants = constants;
  }
  return owners;
}

bool isNamedIn(const Owner& owner, const std::set<std::string>& names) {
  const size_t dot = owner.name.find('.');
  if (dot == std::string::npos) return names.contains(owner.name);
  return names.contains(owner.name.substr(dot)) || names.contains(owner.name.substr(dot + 1));
}

using Edges = std::map<size_t, std::set<size_t>>;

std::set<size_t> closureOf(size_t start, Edges& edges) {
  std::set<size_t> seen{start};
  for (std::vector<size_t> pending{start}; !pending.empty();) {
    const size_t from = pending.back();
    pending.pop_back();
    for (const size_t to : edges[from]) {
      if (seen.insert(to).second) pending.push_back(to);
    }
  }
  return seen;
}

}  // namespace

std::optional<int64_t> evaluateConstant(const Expr& expr, const Values& constants) {
  try {
    const Predicate integer = resolveInteger(expr, {});
    std::vector<std::optional<int64_t>> inputs;
    for (const Variable& variable : integer.variables) {
      const auto found = constants.find(variable.spelling());
      if (found == constants.end()) return std::nullopt;
      inputs.emplace_back(found->second);
    }
    return evaluateAll(integer.formula, inputs).back();
  } catch (const Error&) {
    return std::nullopt;  // such as `sizeof(E)`, which needs an instance
  }
}

Outline::Outline(Draft& draft, const std::vector<std::string>& paths) {
  Sources sources = draft.sources();
  std::map<std::tuple<std::string, std::string, int>, size_t> numbers;
  Edges mentioned;
  Edges included;
  for (const std::string& path : paths) {
    std::vector<Owner> loaded;
    try {
      Program program(sources);
      program.load(path);
      loaded = ownersOf(program, path);
    } catch (const Error& error) {
      if (error.diagnostic().rule == Rule::Usage) throw;
      unloaded.emplace(path, error.diagnostic());
      continue;
    }
    std::vector<size_t> ids;
    for (const Owner& owner : loaded) {
      const std::string file = owner.isBuiltin ? owner.location.file : draft.open(owner.location.file);
      const auto [known, isNew] = numbers.try_emplace({file, owner.name, owner.location.line}, owners.size());
      if (isNew) owners.push_back(owner);
      ids.push_back(known->second);
    }
    for (const size_t from : ids) {
      const Mentions mentions = mentionsOf(owners[from]);
      owners[from].literals = mentions.literals;
      owners[from].testsLayout = std::ranges::any_of(std::array{"aligned", "alignment", "stride"},
                                                     [&](const char* name) { return mentions.values.contains(name); });
      for (const size_t to : ids) {
        const bool isValue = isNamedIn(owners[to], mentions.values);
        const bool isPart = !owners[to].function && isNamedIn(owners[to], mentions.predicates);
        if (isValue || isPart) mentioned[from].insert(to);
        if (isPart) included[from].insert(to);
        if (isValue && !owners[to].function) owners[to].isCondition = true;
      }
    }
  }
  for (size_t id = 0; id < owners.size(); ++id) {
    owners[id].reaches = closureOf(id, mentioned);
    for (const size_t part : closureOf(id, included)) {
      if (owners[id].function) owners[part].users.insert(id);
      if (owners[id].isCondition) owners[part].isCondition = true;
    }
  }
}

std::vector<size_t> Outline::calleesFirst() const {
  const auto heightOf = [this](size_t id) {
    size_t height = 0;
    for (const size_t user : owners[id].users) height = std::max(height, owners[user].reaches.size());
    return height;
  };
  std::vector<size_t> order;
  for (size_t id = 0; id < owners.size(); ++id) {
    if (!owners[id].isBuiltin) order.push_back(id);
  }
  std::ranges::sort(order, {}, [&](size_t id) { return std::pair(heightOf(id), id); });
  return order;
}

}  // namespace tenon
