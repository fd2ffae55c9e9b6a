// Reads route files. Every key is known, so a misspelt one is an error and not a default.
#include "dispatcher/routes.h"

#include <algorithm>
#include <charconv>
#include <set>

#include <yaml-cpp/yaml.h>

namespace tenon {
namespace {

class Reader {
 public:
  Reader(std::string path, std::string_view text) : path_(std::move(path)), text_(text) {}

  RouteTable table() const {
    rejectTabs();
    const std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text_));
    if (documents.size() > 1) fail(Rule::Syntax, at(documents[1]), "a route file holds one document");
    const YAML::Node root = documents.empty() ? YAML::Node() : documents[0];
    if (root.IsMap() && root["version"] && integer(root["version"]) != kRouteFormatVersion) {
      fail(Rule::Syntax, at(root["version"]), "this Tenon reads route files of version ", kRouteFormatVersion);
    }
    expectMap(root, "a route file", {"version", "op", "sources", "admits", "routes"});
    RouteTable result{scalar(required(root, "op"), "the op's name")};
    for (const YAML::Node& source : list(required(root, "sources")))
      result.sources.push_back(scalar(source, "a file name"));
    for (const YAML::Node& entry : root["admits"] ? list(required(root, "admits")) : std::vector<YAML::Node>()) {
      expectMap(entry, "an entry of 'admits'", {"types", "where"});
      result.admits.push_back(condition(entry, "where"));
    }
    for (const YAML::Node& entry : list(required(root, "routes"))) result.routes.push_back(route(entry));
    return result;
  }

  Location at(const YAML::Mark& mark) const {
    return {path_, std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
  }

 private:
  Location at(const YAML::Node& node) const { return at(node.Mark()); }

  void rejectTabs() const {
    int line = 1;
    for (size_t start = 0; start < text_.size(); ++line) {
      const size_t end = std::min(text_.find('\n', start), text_.size());
      const std::string_view row = text_.substr(start, end - start);
      const size_t first = row.find_first_not_of(" \t");
      if (first != std::string_view::npos && row[first] != '#' && row.find('\t') < first) {
        fail(Rule::Syntax, {path_, line, static_cast<int>(row.find('\t')) + 1},
             "YAML is indented with spaces, not tabs");
      }
      start = end + 1;
    }
  }

  // With no `keys`, any name is one.
  void expectMap(const YAML::Node& node, std::string_view what, const std::vector<std::string_view>& keys = {}) const {
    if (!node.IsMap())
      fail(Rule::Syntax, at(node), what, " is a mapping", keys.empty() ? "" : " with the keys ", join(keys));
    std::set<std::string> seen;
    for (const auto& entry : node) {
      const Located key = scalar(entry.first, "a key");
      if (!seen.insert(key.text).second) fail(Rule::Syntax, key.location, "the key '", key.text, "' stands twice");
      if (keys.empty() || std::ranges::count(keys, key.text) > 0) continue;
      const bool isCutPredicate = entry.second.IsNull() && node.Style() == YAML::EmitterStyle::Flow;
      fail(Rule::Syntax, key.location, "unknown key '", key.text, "'; ", what, " has the keys ", join(keys),
           isCutPredicate ? "; inside braces, quote a predicate that has commas" : "");
    }
  }

  YAML::Node required(const YAML::Node& map, const char* key) const {
    if (!map[key] || map[key].IsNull()) fail(Rule::Syntax, at(map), "'", key, "' needs a value");
    return map[key];
  }

  // One item stands for a list of one.
  std::vector<YAML::Node> list(const YAML::Node& node) const {
    if (!node.IsSequence()) return {node};
    if (node.size() == 0 || node.size() > kMaxRoutes)
      fail(Rule::Syntax, at(node), "a list has 1 to ", kMaxRoutes, " items");
    return {node.begin(), node.end()};
  }

  Located scalar(const YAML::Node& node, std::string_view what) const {
    if (!node.IsScalar()) fail(Rule::Syntax, at(node), "expected ", what);
    Located result{node.Scalar(), at(node)};
    result.location.length = static_cast<int>(result.text.size());
    // Aliases could make a small file stand for a huge one.
    readBytes_ += result.text.size() + 1;
    if (readBytes_ > 2 * kMaxSourceBytes) fail(Rule::Syntax, at(node), "the aliases expand too far");
    return result;
  }

  int64_t integer(const YAML::Node& node) const {
    const Located number = scalar(node, "an integer");
    const std::string_view digits = number.text;
    int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc() || end != digits.end())
      fail(Rule::Syntax, number.location, "'", digits, "' is no integer");
    return value;
  }

  std::vector<Expr> predicates(const YAML::Node& node) const {
    // YAML reads `!pow2(K)` as a tag, and drops it from the text.
    Located text = scalar(node, "predicates");
    const char first = static_cast<size_t>(node.Mark().pos) < text_.size() ? text_[node.Mark().pos] : ' ';
    if (first == '!') fail(Rule::Syntax, at(node), "quote a predicate that starts with '!'");
    if (first == '"' || first == '\'') ++text.location.column;
    if (first == '|' || first == '>') ++text.location.line;
    return parseExprs(text.text, text.location);
  }

  Condition condition(const YAML::Node& entry, const char* key) const {
    Condition result{at(entry)};
    if (entry["types"]) {
      expectMap(entry["types"], "'types'");
      for (const auto& pair : entry["types"]) {
        TypeFilter& filter = result.types.emplace_back(TypeFilter{scalar(pair.first, "a name"), {}});
        for (const YAML::Node& type : list(pair.second)) {
          const Located name = scalar(type, "a type");
          filter.types.push_back({.kind = Expr::Kind::Name, .location = name.location, .text = name.text});
        }
      }
    }
    for (const YAML::Node& text : entry[key] ? list(required(entry, key)) : std::vector<YAML::Node>()) {
      for (Expr& predicate : predicates(text)) result.predicates.push_back(std::move(predicate));
    }
    return result;
  }

  Route route(const YAML::Node& entry) const {
    expectMap(entry, "a route", {"kernel", "types", "when", "tune"});
    Route result{scalar(required(entry, "kernel"), "a kernel's name"), condition(entry, "when")};
    if (!entry["tune"]) return result;
    expectMap(entry["tune"], "'tune'");
    for (const auto& pair : entry["tune"]) result.tuning[pair.first.Scalar()] = integer(pair.second);
    return result;
  }

  std::string path_;
  std::string_view text_;
  mutable size_t readBytes_ = 0;
};

}  // namespace

RouteTable readRoutes(Sources& sources, const std::string& path) {
  const Reader reader(path, sources.read(path));
  try {
    return reader.table();
  } catch (const YAML::Exception& error) {
    fail(Rule::Syntax, reader.at(error.mark), "this is not valid YAML: ", error.msg);
  }
}

}  // namespace tenon
