// An entry is JSON: the terms that the contract needs, and its clauses with their places in the sources.
#include "runtime/contract_cache.h"

#include <llvm/Support/JSON.h>

#include "runtime/identity.h"

namespace tenon {

using llvm::json::Object;
using llvm::json::ObjectMapper;

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): LLVM finds these by their names
llvm::json::Value toJSON(const Location& place) {
  return Object{{"file", place.file}, {"line", place.line}, {"column", place.column}, {"length", place.length}};
}

bool fromJSON(const llvm::json::Value& json, Location& place, llvm::json::Path path) {
  ObjectMapper fields(json, path);
  return fields && fields.map("file", place.file) && fields.map("line", place.line) &&
         fields.map("column", place.column) && fields.map("length", place.length);
}

llvm::json::Value toJSON(const TermNode& node) {
  return {static_cast<int>(node.op), node.a, node.b, node.c, node.value};
}

bool fromJSON(const llvm::json::Value& json, TermNode& node, llvm::json::Path path) {
  std::vector<int64_t> numbers;
  if (!fromJSON(json, numbers, path) || numbers.size() != 5) return false;
  const auto term = [&](size_t i) { return static_cast<Term>(numbers[i]); };
  node = {static_cast<TermOp>(numbers[0]), term(1), term(2), term(3), numbers[4]};
  return true;
}

llvm::json::Value toJSON(const Clause& clause) {
  llvm::json::Array names;
  llvm::json::Array terms;
  for (const auto& [name, term] : clause.values) {
    names.push_back(name);
    terms.push_back(term);
  }
  const Stated& stated = clause.predicate;
  return Object{{"text", stated.text},
                {"location", stated.location},
                {"owner", stated.owner},
                {"calls", stated.calls},
                {"rule", static_cast<int>(stated.rule)},
                {"holds", clause.holds},
                {"names", std::move(names)},
                {"terms", std::move(terms)}};
}

bool fromJSON(const llvm::json::Value& json, Clause& clause, llvm::json::Path path) {
  ObjectMapper fields(json, path);
  Stated& stated = clause.predicate;
  int rule = 0;
  std::vector<std::string> names;
  std::vector<Term> terms;
  const bool isWhole = fields && fields.map("text", stated.text) && fields.map("location", stated.location) &&
                       fields.map("owner", stated.owner) && fields.map("calls", stated.calls) &&
                       fields.map("rule", rule) && fields.map("holds", clause.holds) && fields.map("names", names) &&
                       fields.map("terms", terms) && names.size() == terms.size();
  stated.rule = static_cast<Rule>(rule);
  for (size_t i = 0; isWhole && i < names.size(); ++i) clause.values.emplace_back(names[i], terms[i]);
  return isWhole;
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

namespace {

constexpr CacheFolder::Kind kContracts{"contracts", 1};
constexpr uint64_t kMostBytes = uint64_t{128} << 20;

// JSON has no other text.
bool isUtf8(const Clause& clause) {
  const Stated& stated = clause.predicate;
  const auto hasUtf8File = [](const Location& place) { return llvm::json::isUTF8(place.file); };
  return llvm::json::isUTF8(stated.text + stated.owner) && hasUtf8File(stated.location) &&
         std::ranges::all_of(stated.calls, hasUtf8File);
}

std::string encode(const KernelContract& contract) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(Object{{"nodes", llvm::json::Array(contract.terms.nodes())},
                                                             {"symbols", contract.symbols},
                                                             {"clauses", contract.clauses},
                                                             {"grid", llvm::json::Array(contract.grid)}});
  return text;
}

std::optional<KernelContract> decode(const std::optional<std::string>& text) {
  const std::optional<llvm::json::Value> json = llvm::expectedToOptional(llvm::json::parse(text.value_or("")));
  if (!json) return std::nullopt;
  llvm::json::Path::Root root;
  ObjectMapper fields(*json, root);
  KernelContract contract;
  Formula nodes;
  std::vector<std::string> spellings;
  std::vector<Term> grid;
  if (!fields || !fields.map("nodes", nodes) || !fields.map("symbols", spellings) ||
      !fields.map("clauses", contract.clauses) || !fields.map("grid", grid) || grid.size() != contract.grid.size())
    return std::nullopt;
  std::vector<Term> symbols;
  symbols.reserve(spellings.size());
  for (const std::string& spelling : spellings) symbols.push_back(contract.symbol(spelling));
  const std::vector<Term> copies = contract.terms.importAll(nodes, symbols);
  for (Clause& clause : contract.clauses) {
    clause.holds = copies.at(clause.holds);
    for (auto& [name, term] : clause.values) term = copies.at(term);
  }
  std::ranges::transform(grid, contract.grid.begin(), [&](Term term) { return copies.at(term); });
  return contract;
}

}  // namespace

CacheFolder contractFolderUnder(const std::filesystem::path& root) { return {root, kContracts, kMostBytes}; }

KernelContract CachingCompiler::contractOf(const Instance& instance) {
  return cached("whole " + instance.spelling(), [&] { return Compiler::contractOf(instance); });
}

KernelContract CachingCompiler::headerOf(const Instance& instance) {
  return cached("header " + instance.spelling(), [&] { return Compiler::headerOf(instance); });
}

KernelContract CachingCompiler::cached(const std::string& key, const std::function<KernelContract()>& workOut) const {
  if (folder_ == nullptr) return workOut();
  const std::string name = hashOf(concat(compilerIdentity(), "\n", programHash_, "\n", key));
  if (std::optional<KernelContract> found = decode(folder_->read(name))) return std::move(*found);
  KernelContract contract = workOut();
  if (std::ranges::all_of(contract.clauses, isUtf8)) std::ignore = folder_->write(name, encode(contract));
  return contract;
}

}  // namespace tenon
