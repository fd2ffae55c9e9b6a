// Reads route files. Every key is known, so a misspelt one is an error and not a default.
#include "dispatcher/routes.h"

#include <algorithm>
#include <charconv>
#include <set>

#include <yaml-cpp/yaml.h>

#include "dispatcher/inherit.h"
#include "dispatcher/retired.h"

namespace tenon {
namespace {

constexpr size_t kMaxAncestry = 4;

// The files of one reading, so that each is read once however many entries name it.
struct Ancestry {
  Sources& sources;
  std::map<std::string, RouteTable> tables = {};
  size_t depth = 0;  // how many are being read
  std::optional<Diagnostic> warning = {};
};

const RouteTable& readFile(Ancestry& ancestry, const std::string& path);

RouteTable withInvariantRoutesApart(RouteTable table) {
  std::ranges::copy_if(table.routes, std::back_inserter(table.invariantRoutes), &Route::isInvariant);
  std::erase_if(table.routes, std::mem_fn(&Route::isInvariant));
  if (table.routes.empty()) fail(Rule::Syntax, table.op.location, "an op needs a route without 'invariant'");
  return table;
}

class Reader {
 public:
  Reader(Ancestry& ancestry, std::string path)
      : ancestry_(ancestry), path_(std::move(path)), text_(ancestry.sources.read(path_)) {}

  RouteTable table() const {
    rejectFalseSpaces();
    const std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text_));
    if (documents.size() > 1) fail(Rule::Syntax, at(documents[1]), "a route file holds one document");
    const YAML::Node root = documents.empty() ? YAML::Node() : documents[0];
    if (root.IsMap() && root["version"] && integer(root["version"]) != kRouteFormatVersion) {
      fail(Rule::Syntax, at(root["version"]), "this Tenon reads route files of version ", kRouteFormatVersion);
    }
    expectMap(root, "a route file",
              {"version", "op", "gpu", "sources", "operands", "batch", "broadcast", "merge", "admits", "routes"});
    RouteTable result{scalar(required(root, "op"), "the op's name")};
    if (root["gpu"]) scalar(required(root, "gpu"), "a GPU's name");
    for (const YAML::Node& source : list(required(root, "sources")))
      result.sources.push_back(scalar(source, "a file name"));
    std::erase_if(result.sources, [&](const Located& source) { return isRetiredSource(ancestry_.sources, source); });
    result.operands = names(root, "operands", "an operand's name");
    result.batch = names(root, "batch", "an operand's name");
    result.broadcast = names(root, "broadcast", "an operand's name");
    if (root["merge"]) result.merge = merge(root["merge"]);
    for (const YAML::Node& entry : optionalList(root, "admits")) addAdmits(entry, result);
    bool hasRetired = false;
    for (const YAML::Node& entry : list(required(root, "routes"))) {
      if (retires(entry, result)) {
        hasRetired = true;
      } else {
        addRoutes(entry, result);
      }
    }
    if (hasRetired && std::ranges::none_of(result.routes, &Route::isInherited)) addBuiltinRoutes(result);
    const auto single = std::ranges::find_if(result.routes, [](const Route& each) { return each.steps.empty(); });
    if (single != result.routes.end()) {
      result.model = single->kernel;
    }
    return result;
  }

  Location at(const YAML::Mark& mark) const {
    return {path_, std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
  }

 private:
  Location at(const YAML::Node& node) const { return at(node.Mark()); }

  // YAML takes these for letters. They may stand in a comment, between quotes, and in a GPU's name.
  void rejectBlanks(std::string_view row, int line) const {
    char quote = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      const bool startsWord = i == 0 || std::string_view(" \t[{,").find(row[i - 1]) != std::string_view::npos;
      if (quote != 0) {
        if (row[i] == quote) quote = 0;
      } else if (startsWord && row[i] == '#') {
        return;
      } else if (startsWord && (row[i] == '"' || row[i] == '\'')) {
        quote = row[i];
      } else if (const std::string blank = describeBlank(row.substr(i)); !blank.empty()) {
        fail(Rule::Syntax, {path_, line, static_cast<int>(i) + 1}, "this is ", blank,
             "; remove it, or type a plain space");
      }
    }
  }

  void rejectFalseSpaces() const {
    int line = 1;
    for (size_t start = 0; start < text_.size(); ++line) {
      const size_t end = std::min(text_.find('\n', start), text_.size());
      const std::string_view row = text_.substr(start, end - start);
      const size_t first = row.find_first_not_of(" \t");
      if (first != std::string_view::npos && row[first] != '#' && row.find('\t') < first) {
        fail(Rule::Syntax, {path_, line, static_cast<int>(row.find('\t')) + 1},
             "YAML is indented with spaces, not tabs");
      }
      if (!row.starts_with("gpu: ")) rejectBlanks(row, line);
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

  std::vector<YAML::Node> optionalList(const YAML::Node& map, const char* key) const {
    return map[key] ? list(required(map, key)) : std::vector<YAML::Node>();
  }

  std::vector<Located> names(const YAML::Node& map, const char* key, std::string_view what) const {
    std::vector<Located> result;
    for (const YAML::Node& name : optionalList(map, key)) result.push_back(scalar(name, what));
    return result;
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

  bool boolean(const YAML::Node& node) const {
    const Located word = scalar(node, "true or false");
    bool value = false;
    if (!YAML::convert<bool>::decode(node, value)) fail(Rule::Syntax, word.location, "expected true or false");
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
    for (const YAML::Node& text : optionalList(entry, key)) {
      for (Expr& predicate : predicates(text)) result.predicates.push_back(std::move(predicate));
    }
    return result;
  }

  Merge merge(const YAML::Node& node) const {
    expectMap(node, "'merge'");
    const auto pair = node.begin();
    if (node.size() != 1 || !pair->second.IsSequence() || pair->second.size() != 2)
      fail(Rule::Syntax, at(node), "'merge' gives one dimension a list of two, as in {T: [B, W]}");
    std::set<std::string> seen;
    const auto dimension = [&](const YAML::Node& item) {
      const Expr name = expression(item);
      if (!name.isName() || !seen.insert(name.text).second)
        fail(Rule::Syntax, at(item), "'merge' needs three different names");
      return name.text;
    };
    return {{dimension(pair->first), at(node)}, {dimension(pair->second[0]), dimension(pair->second[1])}};
  }

  Expr expression(const YAML::Node& node) const {
    const Located text = scalar(node, "a name");
    const std::vector<Expr> all = parseExprs(text.text, text.location);
    if (all.size() != 1) fail(Rule::Syntax, at(node), "expected one name or extent");
    return all.front();
  }

  // The file that `from` names. Its kernels need its `merge`.
  const RouteTable& parent(const YAML::Node& entry, RouteTable& into) const {
    const RouteTable& table = other(required(entry, "from"), into);
    if (!into.merge) into.merge = table.merge;
    return table;
  }

  // Reads the file of that name, and gives `into` its sources.
  const RouteTable& other(const YAML::Node& name, RouteTable& into) const {
    const Located file = scalar(name, "a route file's name");
    if (ancestry_.depth == kMaxAncestry)
      fail(Rule::Syntax, file.location, "'from' leads through more than ", kMaxAncestry, " files, or in a circle");
    return borrow(ancestry_.sources.resolve(file.text, file.location), into);
  }

  const RouteTable& borrow(const std::string& path, RouteTable& into) const {
    const RouteTable& table = readFile(ancestry_, path);
    for (const Located& source : table.sources) {
      if (std::ranges::count(into.sources, source.location, &Located::location) == 0) into.sources.push_back(source);
    }
    return table;
  }

  std::vector<Renaming> renamings(const YAML::Node& entry) const {
    std::vector<Renaming> all;
    for (const YAML::Node& item : optionalList(entry, "as")) {
      expectMap(item, "an entry of 'as'");
      Renaming& renaming = all.emplace_back();
      for (const auto& pair : item) renaming[pair.first.Scalar()] = print(expression(pair.second));
    }
    if (all.size() > kMaxSteps) fail(Rule::Syntax, at(entry), "a route has at most ", kMaxSteps, " steps");
    if (all.empty()) all.emplace_back();
    return all;
  }

  Renaming soleRenaming(const YAML::Node& entry) const {
    const std::vector<Renaming> all = renamings(entry);
    if (all.size() > 1) fail(Rule::Syntax, at(entry["as"]), "without 'from', 'as' has one item");
    return all.front();
  }

  // An item of `before` or `after`.
  Step step(const YAML::Node& item, RouteTable& table) const {
    if (!item.IsMap()) return {scalar(item, "a kernel's name")};
    if (!item["call"]) {
      expectMap(item, "a step", {"kernel", "call", "as"});
      return {scalar(required(item, "kernel"), "a kernel's name"), soleRenaming(item)};
    }
    expectMap(item, "a call", {"call", "as"});
    const std::shared_ptr<const RouteTable> called = callee(required(item, "call"), table);
    return {{called->op.text, at(item["call"])}, soleRenaming(item), called};
  }

  std::shared_ptr<const RouteTable> callee(const YAML::Node& file, RouteTable& table) const {
    auto callee = std::make_shared<const RouteTable>(withInvariantRoutesApart(other(file, table)));
    if (callee->merge || std::ranges::any_of(callee->routes, &Route::hasCalls) ||
        std::ranges::any_of(callee->invariantRoutes, &Route::hasCalls)) {
      fail(Rule::Syntax, at(file), callee->op.text, " cannot be called, since it has calls or a 'merge' itself");
    }
    return callee;
  }

  // Gives a route's calls the files that the entry lists under `calls`.
  Route withCallees(Route route, const YAML::Node& entry, RouteTable& table) const {
    if (!entry["calls"] || !route.hasCalls()) return route;
    const std::vector<YAML::Node> files = optionalList(entry, "calls");
    const auto count = std::ranges::count_if(route.steps, [](const Step& step) { return step.callee != nullptr; });
    if (count != std::ssize(files))
      fail(Rule::Syntax, at(entry["calls"]), "'calls' needs a file for each of the ", count, " calls of ",
           route.spelling());
    for (auto file = files.begin(); Step& step : route.steps) {
      if (!step.callee) continue;
      step.callee = callee(*file, table);
      if (step.callee->op.text != step.kernel.text)
        fail(Rule::Syntax, at(*file), "this call is of ", step.kernel.text, ", and not of ", step.callee->op.text);
      ++file;
    }
    return route;
  }

  void addAdmits(const YAML::Node& entry, RouteTable& table) const {
    const bool inherits = entry.IsMap() && entry["from"];
    if (!inherits) {
      expectMap(entry, "an entry of 'admits'", {"types", "where"});
      table.admits.push_back(condition(entry, "where"));
      return;
    }
    expectMap(entry, "an entry of 'admits' with 'from'", {"from", "as", "types", "where"});
    std::vector<Condition> entries = parent(entry, table).admits;
    if (entries.empty()) entries.emplace_back();
    for (const Condition& inherited : entries)
      inherit(table.admits.emplace_back(condition(entry, "where")), inherited, renamings(entry));
    if (table.admits.size() > kMaxRoutes) fail(Rule::Syntax, at(entry), "'admits' has over ", kMaxRoutes, " entries");
  }

  // Whether the entry is for a built-in kernel of an earlier release, so that it gives way to the built-in routes.
  bool retires(const YAML::Node& entry, const RouteTable& table) const {
    if (!entry.IsMap() || ancestry_.sources.isBuiltin(path_) || builtinRoutesOf(table).empty()) return false;
    std::vector<std::string> steps;
    for (const char* key : {"before", "kernel", "pick"}) {
      for (const YAML::Node& step : optionalList(entry, key)) steps.push_back(step.IsScalar() ? step.Scalar() : "");
    }
    const std::string kernel = findRetiredKernel(ancestry_.sources, table.sources, steps, tuning(entry));
    if (kernel.empty()) return false;
    if (!ancestry_.warning) {
      ancestry_.warning = {Rule::DeadRoute,
                           at(entry),
                           concat("this route was made for an earlier release's ", kernel,
                                  "; it and all like it give way to the built-in routes, so tune again"),
                           {},
                           Severity::Warning};
    }
    return true;
  }

  std::string builtinRoutesOf(const RouteTable& table) const {
    return ancestry_.sources.findBuiltin(table.op.text + ".yaml");
  }

  void addBuiltinRoutes(RouteTable& table) const {
    const Renaming same;
    for (const Route& route : borrow(builtinRoutesOf(table), table).routes)
      table.routes.push_back(inherit(route, {}, std::span(&same, 1)));
  }

  void addRoutes(const YAML::Node& entry, RouteTable& table) const {
    if (entry.IsMap() && entry["from"]) {
      expectMap(entry, "a route with 'from'",
                {"from", "pick", "as", "calls", "before", "after", "types", "when", "tune"});
      if (entry["calls"] && std::ranges::none_of(parent(entry, table).routes, &Route::hasCalls))
        fail(Rule::Syntax, at(entry["calls"]), "no route of ", entry["from"].Scalar(), " has calls");
      if (entry["pick"]) return addPicked(entry, table);
      if (entry["tune"]) fail(Rule::Syntax, at(entry["tune"]), "with 'from', 'tune' needs 'pick'");
      for (const Route& inherited : parent(entry, table).routes)
        addRoute(inherit(withCallees(inherited, entry, table), condition(entry, "when"), renamings(entry)), entry,
                 table);
      return;
    }
    expectMap(entry, "a route", {"kernel", "as", "before", "after", "types", "when", "tune", "invariant"});
    Route route{scalar(required(entry, "kernel"), "a kernel's name"), condition(entry, "when"), tuning(entry)};
    if (entry["as"]) route.steps = {{route.kernel, soleRenaming(entry)}};
    route.isInvariant = entry["invariant"] && boolean(entry["invariant"]);
    addRoute(std::move(route), entry, table);
  }

  Values tuning(const YAML::Node& entry) const {
    Values values;
    if (!entry["tune"]) return values;
    expectMap(entry["tune"], "'tune'");
    for (const auto& pair : entry["tune"]) values[pair.first.Scalar()] = integer(pair.second);
    return values;
  }

  // Only the steps come from the other file, so the route is this file's own.
  void addPicked(const YAML::Node& entry, RouteTable& table) const {
    const std::vector<Route>& routes = parent(entry, table).routes;
    const std::string spelling = join(names(entry, "pick", "a kernel's name"), " + ", std::mem_fn(&Located::text));
    const auto found = std::ranges::find(routes, spelling, &Route::spelling);
    if (found == routes.end())
      fail(Rule::Syntax, at(entry["pick"]), "no route of ", entry["from"].Scalar(), " has the steps ", spelling);
    Route route = inherit(withCallees({found->kernel, {at(entry)}, tuning(entry), found->steps}, entry, table),
                          condition(entry, "when"), renamings(entry));
    route.isInherited = false;
    addRoute(std::move(route), entry, table);
  }

  // Puts the entry's `before` and `after` around the route.
  void addRoute(Route route, const YAML::Node& entry, RouteTable& table) const {
    std::vector<Step> steps;
    for (const YAML::Node& item : optionalList(entry, "before")) steps.push_back(step(item, table));
    for (const Step& step : route.listSteps()) steps.push_back(step);
    for (const YAML::Node& item : optionalList(entry, "after")) steps.push_back(step(item, table));
    if (steps.size() > kMaxSteps) fail(Rule::Syntax, at(entry), "a route has at most ", kMaxSteps, " steps");
    if (steps.size() == 1 && steps.front().names.empty()) steps.clear();
    route.steps = std::move(steps);
    table.routes.push_back(std::move(route));
    if (table.routes.size() > kMaxRoutes) fail(Rule::Syntax, at(entry), "an op has at most ", kMaxRoutes, " routes");
  }

  Ancestry& ancestry_;
  std::string path_;
  std::string_view text_;
  mutable size_t readBytes_ = 0;
};

const RouteTable& readFile(Ancestry& ancestry, const std::string& path) {
  if (const auto known = ancestry.tables.find(path); known != ancestry.tables.end()) return known->second;
  const Reader reader(ancestry, path);
  try {
    ++ancestry.depth;
    RouteTable table = reader.table();
    --ancestry.depth;
    return ancestry.tables[path] = std::move(table);
  } catch (const YAML::Exception& error) {
    fail(Rule::Syntax, reader.at(error.mark), "this is not valid YAML: ", error.msg);
  }
}

}  // namespace

RouteTable readRoutes(Sources& sources, const std::string& path) {
  Ancestry ancestry{sources};
  RouteTable table = withInvariantRoutesApart(readFile(ancestry, path));
  table.warning = ancestry.warning;
  return table;
}

void addEveryTuning(RouteTable& table) {
  std::set<std::string> seen;
  for (const Route& route : std::vector(table.routes)) {
    if (seen.insert(route.spelling()).second)
      table.routes.push_back({route.kernel, {route.when.location}, {}, route.steps});
  }
}

bool Route::hasCalls() const {
  return std::ranges::any_of(steps, [](const Step& step) { return step.callee != nullptr; });
}

std::string Route::spelling() const {
  return steps.empty() ? kernel.text : join(steps, " + ", [](const Step& step) { return step.kernel.text; });
}

void keepRoutesTo(RouteTable& table, const std::string& kernel) {
  std::vector<std::string> known;
  std::set<std::string> seen;
  std::vector<Route> kept;
  for (const Route& route : table.routes) {
    bool launchesIt = false;
    for (const Step& step : route.listSteps()) {
      launchesIt = launchesIt || step.kernel.text == kernel;
      if (std::ranges::count(known, step.kernel.text) == 0) known.push_back(step.kernel.text);
    }
    if (route.kernel.text != kernel) {
      if (launchesIt) kept.push_back(route);
    } else if (seen.insert(route.spelling()).second) {
      kept.push_back({route.kernel, {route.when.location}, {}, route.steps});
    }
  }
  if (kept.empty()) failUsage("'", kernel, "' is none of the kernels of ", table.op.text, ", which are ", join(known));
  table.routes = std::move(kept);
}

}  // namespace tenon
