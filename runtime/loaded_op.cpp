// Finds an op's routes, and loads its sources.
#include "runtime/loaded_op.h"

#include <filesystem>
#include <set>
#include <utility>

#include "compiler/frontend/op.h"
#include "store/cache_folder.h"

namespace tenon {
namespace {

Program loadSources(Sources& sources, const RouteTable& table) {
  Program program(sources);
  for (const auto& [name, location] : table.sources)
    program.load(location.line == 0 ? name : sources.resolve(name, location));
  return program;
}

SourceHashes hashSources(Sources& sources, const Program& program) {
  std::set<std::string> paths;
  for (const ast::Declaration& declaration : program.declarations()) paths.insert(ast::locationOf(declaration).file);
  std::set<std::string> texts;
  std::set<std::string> placed;
  for (const std::string& path : paths) {
    const std::string text = (program.isLibrary({path}) ? "library " : "") + hashOf(sources.read(path));
    texts.insert(text);
    placed.insert(text + hashOf(path));
  }
  return {hashOf(join(texts)), hashOf(join(placed))};
}

RouteTable withDeclaration(const Program& program, RouteTable table) {
  const ast::Op* op = findDeclaration(program, table);
  const bool hasRouteFile = table.op.location.line > 0;
  if (op != nullptr && !table.declaration)
    adopt(table, declarationOf(program, *op),
          hasRouteFile && program.isLibrary(op->location) == program.isLibrary(table.op.location));
  return table;
}

}  // namespace

RouteTable withSources(RouteTable table, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) table.sources.push_back({path, {}});
  return table;
}

// A kernel that runs by itself may also borrow from the only op of its file.
const ast::Op* findDeclaration(const Program& program, const RouteTable& table) {
  const ast::Op* found = program.findOp(table.op.text, table.op.location);
  if (found != nullptr || table.op.location.line > 0) return found;
  for (const ast::Declaration& declaration : program.declarations()) {
    const auto* op = std::get_if<ast::Op>(&declaration);
    if (op == nullptr || op->location.file != table.op.location.file) continue;
    if (std::exchange(found, op) != nullptr) return nullptr;
  }
  return found;
}

std::vector<std::string> listBuiltinOps(const Sources& sources) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : sources.library()) {
    if (const std::filesystem::path path(file.path); path.extension() == ".yaml") names.push_back(path.stem());
  }
  return names;
}

std::string findBuiltinOp(const Sources& sources, const std::string& name, const std::vector<std::string>& own) {
  const std::vector<std::string> known = listBuiltinOps(sources);
  if (std::ranges::count(known, name) == 0)
    failUsage("there is no built-in op named '", name, "'; the ops are ", join(known),
              own.empty() ? "" : "; yours are ", join(own));
  return sources.findBuiltin(name + ".yaml");
}

RouteTable routeTo(Sources& sources, const std::string& path, std::string entry) {
  if (entry.empty()) {
    std::vector<std::string> kernels;
    std::vector<std::string> motifs;
    bool hasCodec = false;
    for (const ast::Declaration& declaration : ast::parse(sources.read(path), path)) {
      hasCodec = hasCodec || std::holds_alternative<ast::Codec>(declaration);
      if (const auto* function = std::get_if<ast::Function>(&declaration))
        (function->isKernel ? kernels : motifs).push_back(function->name);
    }
    const std::vector<std::string>& entries = kernels.empty() ? motifs : kernels;
    if (entries.empty() && hasCodec) failUsage("choose a member of a codec of ", path, " with --entry TYPE.MOTIF");
    if (entries.empty()) failUsage(path, " has no kernel or motif");
    if (entries.size() > 1) failUsage("choose one of ", join(entries), " with --entry");
    entry = entries.front();
  }
  const Location file{path};
  return {.op = {entry, file}, .sources = {{path, file}}, .routes = {{{entry, file}, {file}}}};
}

LoadedOp::LoadedOp(Sources& sources, RouteTable table, Values tuning, const CacheFolder* contracts)
    : program_(loadSources(sources, table)),
      hashes_(hashSources(sources, program_)),
      table_(withDeclaration(program_, std::move(table))),
      compiler_(program_, hashes_.withPaths, contracts),
      op_(table_, compiler_, std::move(tuning)) {}

}  // namespace tenon
