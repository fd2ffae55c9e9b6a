// Loads files, follows `use`, and enters each declaration under its name.
#include "compiler/frontend/program.h"

#include "compiler/frontend/storage.h"

namespace tenon {
namespace {

constexpr int kMaxUseDepth = 64;

[[noreturn]] void failTwice(const std::string& what, const Location& second, const Location& first) {
  throw Error({Rule::Type, second, what + " is declared twice", {{first, "the first declaration is here"}}});
}

}  // namespace

void Program::load(const std::string& path) {
  load(path, 0);
  declareLayouts();
}

void Program::load(const std::string& path, int depth) {
  const std::string_view text = sources_.read(path);
  if (!loaded_.insert(text).second) return;
  for (ast::Declaration& declaration : ast::parse(text, path)) {
    if (const auto* use = std::get_if<ast::Use>(&declaration)) {
      if (depth == kMaxUseDepth) fail(Rule::Type, use->location, "'use' nests deeper than ", kMaxUseDepth, " files");
      load(sources_.resolve(use->name, use->location), depth + 1);
    } else {
      declare(declarations_.emplace_back(std::move(declaration)));
    }
  }
}

void Program::declare(const ast::Declaration& declaration) {
  const std::string& name = ast::nameOf(declaration);
  const Location& location = ast::locationOf(declaration);
  if (findElement(name) || name == "int" || name == "bool")
    fail(Rule::Type, location, "'", name, "' is a built-in type");
  if (const auto* codec = std::get_if<ast::Codec>(&declaration)) {
    std::map<std::string, Location> members;
    for (const ast::Member& member : codec->members) {
      const auto [first, added] = members.try_emplace(ast::nameOf(member), ast::locationOf(member));
      if (!added) failTwice("'" + first->first + "'", ast::locationOf(member), first->second);
    }
    for (const std::string& type : codec->isLayout() ? std::vector<std::string>() : typesOf(*codec)) {
      const auto [first, added] = codecs_.try_emplace(type, codec);
      if (!added) failTwice("the codec of " + type, location, first->second->location);
    }
    if (codec->planes.empty()) return;
  }
  declareName(name, declaration);
}

void Program::declareName(const std::string& name, const ast::Declaration& declaration) {
  const auto [first, added] = names_.try_emplace(name, &declaration);
  if (!added) failTwice("'" + name + "'", ast::locationOf(declaration), ast::locationOf(*first->second));
}

// It waits for the end of a load, so that a layout's set may be declared after it.
void Program::declareLayouts() {
  for (const ast::Declaration& declaration : declarations_) {
    const auto* layout = std::get_if<ast::Codec>(&declaration);
    if (layout == nullptr || !layout->isLayout() || layouts_.contains(layout->name)) continue;
    std::vector<std::string> formats = expand(layout->extended);
    for (std::string& format : formats) {
      format += "_" + layout->name;
      declareName(format, declaration);
      codecs_[format] = layout;
    }
    layouts_[layout->name] = std::move(formats);
  }
}

const ast::Codec* Program::findFormat(const std::string& type) const {
  const ast::Codec* codec = findCodec(type);
  return codec != nullptr && !codec->planes.empty() ? codec : nullptr;
}

std::vector<std::string> Program::typesOf(const ast::Codec& codec) const {
  if (codec.isLayout()) return layouts_.at(codec.name);
  return codec.planes.empty() ? expand(codec.extended) : std::vector{codec.name};
}

std::string Program::baseOf(const std::string& type) const {
  const ast::Codec* codec = findCodec(type);
  return codec != nullptr && codec->isLayout() ? type.substr(0, type.size() - codec->name.size() - 1) : "";
}

const ast::Codec* Program::findCodec(const std::string& type) const {
  const auto found = codecs_.find(type);
  return found == codecs_.end() ? nullptr : found->second;
}

const ast::Codec* Program::codecOfEntry(const std::string& name) const {
  const size_t dot = name.find('.');
  return dot == std::string::npos ? nullptr : findCodec(name.substr(0, dot));
}

const ast::Function& Program::entry(const std::string& name) const {
  if (const auto* function = find<ast::Function>(name)) return *function;
  if (const ast::Codec* codec = codecOfEntry(name)) {
    for (const ast::Member& member : codec->members) {
      const auto* motif = std::get_if<ast::Function>(&member);
      if (motif != nullptr && motif->name == name.substr(name.find('.') + 1)) return *motif;
    }
  }
  std::vector<std::string> known;
  for (const auto& [each, declaration] : names_) {
    if (std::holds_alternative<ast::Function>(*declaration)) known.push_back(each);
  }
  for (const auto& [type, codec] : codecs_) {
    for (const ast::Member& member : codec->members) {
      if (std::holds_alternative<ast::Function>(member)) known.push_back(type + "." + ast::nameOf(member));
    }
  }
  failUsage("there is no kernel or motif named '", name, "'; the sources have ", known.empty() ? "none" : join(known));
}

std::optional<Storage> Program::storageOf(const std::string& type) const {
  if (type == "int") return Storage{.unitBytes = 4, .blockUnits = 2};
  if (const std::optional<Element> element = findElement(type)) return Storage{.unitBytes = sizeOf(*element)};
  return findFormat(type) != nullptr ? std::optional(storageOfFormat(*this, type)) : std::nullopt;
}

std::vector<std::string> Program::typeNames() const {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Element::U32); ++i) names.emplace_back(nameOf(static_cast<Element>(i)));
  for (const auto& [name, codec] : codecs_) {
    if (!codec->planes.empty()) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Program::expand(const std::vector<Expr>& members) const {
  std::vector<std::string> types;
  std::set<std::string> seen;
  std::vector<const Expr*> pending;
  const auto schedule = [&pending](const std::vector<Expr>& list) {
    for (size_t i = list.size(); i-- > 0;) pending.push_back(&list[i]);
  };
  schedule(members);
  while (!pending.empty()) {
    const Expr& member = *pending.back();
    pending.pop_back();
    if (!seen.insert(member.text).second) continue;
    if (const auto* set = find<ast::TypeSet>(member.text)) {
      schedule(set->members);
    } else if (findElement(member.text) || findFormat(member.text) != nullptr) {
      types.push_back(member.text);
    } else if (const auto layout = layouts_.find(member.text); layout != layouts_.end()) {
      for (const std::string& format : layout->second) {
        if (seen.insert(format).second) types.push_back(format);
      }
    } else if (find<ast::Codec>(member.text) != nullptr) {
      fail(Rule::Type, member.location, "the layout '", member.text, "' is needed before its formats are known");
    } else {
      fail(Rule::Type, member.location, "'", member.text, "' is no element type, format or set of types");
    }
  }
  if (types.empty()) fail(Rule::Type, members[0].location, "this set holds only itself");
  return types;
}

}  // namespace tenon
