// Reads built-in ops, route files and .tn files.
#include "api/context.h"

#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "runtime/library.h"

namespace tenon::api {
namespace {

// Its sources have every built-in format.
constexpr std::string_view kOpOfAllFormats = "pack";

bool isRouteFile(llvm::StringRef path) {
  return path.ends_with_insensitive(".yaml") || path.ends_with_insensitive(".yml");
}

bool addsTypes(Sources& sources, const std::string& path) {
  return llvm::any_of(ast::parse(sources.read(path), path), [](const ast::Declaration& each) {
    return std::holds_alternative<ast::TypeSet>(each) && std::get<ast::TypeSet>(each).isAddition;
  });
}

std::vector<RouteTable> readTables(Sources& sources, const std::string& path) {
  if (isRouteFile(path)) return {readRoutes(sources, path)};
  std::vector<RouteTable> tables;
  for (const ast::Declaration& declaration : ast::parse(sources.read(path), path)) {
    const auto* function = std::get_if<ast::Function>(&declaration);
    if (function != nullptr && function->isKernel) tables.push_back(routeTo(sources, path, function->name));
  }
  return tables;
}

}  // namespace

Context::Context(const tenon_context_options& options)
    : environment_(options), isBatchInvariant_((options.flags & TENON_BATCH_INVARIANT) != 0) {}

Context::~Context() { environment_.workers.stop(); }

std::unique_ptr<Sources> Context::makeSources(const Texts& texts) {
  return blaming(TENON_BAD_SOURCE, Sources(), [&] {
    auto sources = std::make_unique<Sources>(builtinLibrary());
    for (const auto& [path, text] : texts) sources->add(path, text);
    return sources;
  });
}

ServedOp& Context::add(std::unique_ptr<ServedOp> op) {
  ServedOp& added = *ops_.emplace_back(std::move(op));
  names_[added.op().name()] = &added;
  return added;
}

ServedOp& Context::find(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = names_.find(name); found != names_.end()) return *found->second;
  std::unique_ptr<Sources> sources = makeSources(additionTexts_);
  std::vector<std::string> own;
  for (const auto& [each, op] : names_) {
    if (!builtins_.contains(each)) own.emplace_back(each);
  }
  const std::string path =
      blaming(TENON_INVALID_ARGUMENT, *sources, [&] { return findBuiltinOp(*sources, std::string(name), own); });
  RouteTable table = blaming(TENON_BAD_SOURCE, *sources, [&] { return readRoutes(*sources, path); });
  table = withSources(std::move(table), additions_);
  table.op.text = name;
  builtins_.emplace(name);
  return add(std::make_unique<ServedOp>(environment_, std::move(sources), std::move(table), isBatchInvariant_));
}

const char* const* Context::listOps() {
  const std::vector<std::string> builtins = listBuiltinOps(*makeSources({}));
  std::set<std::string> names(builtins.begin(), builtins.end());
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, op] : names_) names.insert(name);
  const auto [entry, isNew] = lists_.try_emplace(names);
  if (isNew) entry->second = pool_.keep(std::vector(names.begin(), names.end()));
  return entry->second;
}

void Context::load(const std::string& path, const char* text) {
  if (!isRouteFile(path) && !llvm::StringRef(path).ends_with_insensitive(".tn"))
    invalid("'", path, "' does not end in .tn, .yaml or .yml");
  // As `use` and `sources` will spell it.
  const std::string normal = std::filesystem::path(path).lexically_normal();
  const std::scoped_lock lock(mutex_);
  Texts texts = texts_;
  if (text != nullptr) {
    texts[normal] = text;
  } else {
    texts.erase(normal);
  }
  perform({normal, text != nullptr, *makeSources(texts)});
  texts_ = std::move(texts);
}

void Context::copyLoads(Context& source) {
  if (&source == this) invalid("a context cannot copy its own loads");
  const std::scoped_lock lock(mutex_, source.mutex_);
  for (const Load& load : source.loads_) perform(load);
  for (const auto& [path, text] : source.texts_) texts_[path] = text;
}

void Context::perform(Load load) {
  Sources& sources = load.sources;
  std::vector<RouteTable> tables = blaming(TENON_BAD_SOURCE, sources, [&] { return readTables(sources, load.path); });
  Program program(sources);
  if (!isRouteFile(load.path))
    blaming(TENON_BAD_SOURCE, sources, [&] {
      if (addsTypes(sources, load.path)) program.load(load.path);
    });
  const bool addsFormats = !program.filesThatAdd().empty();
  if (tables.empty() && !load.isText && !addsFormats) throw Problem(TENON_BAD_SOURCE, load.path + " has no kernel");
  std::vector<std::unique_ptr<ServedOp>> ops;
  ops.reserve(tables.size());
  for (RouteTable& table : tables) {
    if (table.warning) {
      const LogScope log(environment_.log());
      logWarning(concat(describe(table.warning->location), ": ", table.warning->message));
    }
    ops.push_back(std::make_unique<ServedOp>(environment_, std::make_unique<Sources>(sources), std::move(table),
                                             isBatchInvariant_));
  }
  if (addsFormats) addFormats(load.path, sources, program);
  loads_.push_back({load.path, load.isText, ops.empty() ? sources : ops.front()->sources()});
  for (std::unique_ptr<ServedOp>& op : ops) builtins_.erase(add(std::move(op)).op().name());
}

// The built-in ops are loaded again at their next use, with the file as it is now.
void Context::addFormats(const std::string& path, Sources& sources, const Program& program) {
  if (!llvm::is_contained(additions_, path)) additions_.push_back(path);
  for (const ast::Declaration& declaration : program.declarations()) {
    const Location& place = ast::locationOf(declaration);
    if (!place.file.starts_with(kBuiltinPrefix)) additionTexts_[place.file] = sources.read(place.file);
  }
  for (const std::string& name : std::exchange(builtins_, {})) names_.erase(name);
}

Storage Context::storageOf(const tenon_tensor& tensor) {
  const char* type = typeOf(tensor);
  {
    const std::scoped_lock lock(mutex_);
    for (size_t i = ops_.size(); i-- > 0;) {
      if (std::optional<Storage> storage = ops_[i]->storageOf(type)) return *std::move(storage);
    }
  }
  std::optional<Storage> storage = find(kOpOfAllFormats).storageOf(type);
  if (!storage) invalid("'", describeType(tensor), "' is no element type or format");
  return *std::move(storage);
}

tenon_counters Context::counters() {
  tenon_counters counters{};
  counters.launch_hits = environment_.launchHits;
  counters.launch_misses = environment_.launchMisses;
  counters.refusals = environment_.refusals;
  std::chrono::duration<double, std::micro> time{};
  const std::scoped_lock lock(mutex_);
  for (const std::unique_ptr<ServedOp>& op : ops_) {
    const Jit::Counters own = op->jit().counters();
    counters.compilations += own.compilations;
    counters.cache_hits += own.diskHits;
    time += own.own + own.nvrtc + own.disk + own.driver;
  }
  counters.compile_microseconds = static_cast<uint64_t>(time.count());
  return counters;
}

}  // namespace tenon::api
