// Loads files, follows `use`, and enters each declaration under its name.
#include "compiler/frontend/program.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/storage.h"

namespace tenon {
namespace {

constexpr int kMaxUseDepth = 64;
constexpr std::string_view kLibraryPrefix = "tenon::";

[[noreturn]] void failTwice(const std::string& what, const Location& second, const Location& first) {
  throw Error({Rule::Type, second, what + " is declared twice", {{first, "the first declaration is here"}}});
}

const ast::Codec* codecIn(const std::map<std::string, const ast::Codec*>& codecs, const std::string& type) {
  const auto found = codecs.find(type);
  return found == codecs.end() ? nullptr : found->second;
}

const ast::TypeSet* additionIn(const ast::Declaration& declaration) {
  const auto* set = std::get_if<ast::TypeSet>(&declaration);
  return set != nullptr && set->isAddition ? set : nullptr;
}

// The `E` of `codec E in floats` is a name only inside the codec, and no expression names an op.
bool declaresName(const ast::Declaration& declaration) {
  const auto* codec = std::get_if<ast::Codec>(&declaration);
  return !std::holds_alternative<ast::Op>(declaration) && additionIn(declaration) == nullptr &&
         (codec == nullptr || !codec->planes.empty());
}

}  // namespace

void Program::load(const std::string& path) {
  if (const std::string prelude = sources_.findBuiltin("motifs/core/prelude.tn"); !prelude.empty()) load(prelude, 0);
  load(path, 0);
  // The formats of a user's layout are the user's names too, and it takes a first round to find them.
  for (size_t known = SIZE_MAX; std::exchange(known, usersNames_.size()) != usersNames_.size();) declareAll();
}

void Program::load(const std::string& path, int depth) {
  const std::string_view text = sources_.read(path);
  const bool isUsers = !isLibraryFile(path);
  if (!loaded_.emplace(text, !isUsers).second) return;
  for (ast::Declaration& declaration : ast::parse(text, path)) {
    if (const auto* use = std::get_if<ast::Use>(&declaration)) {
      if (depth == kMaxUseDepth) fail(Rule::Type, use->location, "'use' nests deeper than ", kMaxUseDepth, " files");
      load(sources_.resolve(use->name, use->location), depth + 1);
    } else {
      if (isUsers && declaresName(declaration)) usersNames_.insert(ast::nameOf(declaration));
      declarations_.push_back(std::move(declaration));
    }
  }
}

// A copy that uses an edited file has to see what that declares, so it is the user's.
bool Program::isLibraryFile(const std::string& path) {
  const auto [known, isNew] = isLibrary_.try_emplace(path, true);
  if (!isNew || sources_.isBuiltin(path)) return known->second;
  const std::string_view text = sources_.read(path);
  const auto staysInLibrary = [this](const ast::Declaration& declaration) {
    const auto* use = std::get_if<ast::Use>(&declaration);
    return use == nullptr || isLibraryFile(sources_.resolve(use->name, use->location));
  };
  return known->second = sources_.isBuiltinText(text) && std::ranges::all_of(ast::parse(text, path), staysInLibrary);
}

bool Program::isLibrary(const Location& place) const {
  const auto known = isLibrary_.find(place.file);
  return known != isLibrary_.end() ? known->second : place.file.starts_with(kBuiltinPrefix);
}

std::string Program::fullName(const std::string& name, const Location& place) const {
  return usersNames_.contains(name) && isLibrary(place) ? std::string(kLibraryPrefix) + name : name;
}

std::string Program::fullName(const std::string& type, const std::string& name, const Location& place) const {
  return std::string(usersCodecs_.contains(type) && isLibrary(place) ? kLibraryPrefix : "") + type + "." + name;
}

std::string Program::hintAt(const std::string& name) const {
  const auto isIt = [&](const ast::Declaration& each) { return declaresName(each) && ast::nameOf(each) == name; };
  for (const EmbeddedFile& file : sources_.library()) {
    if (!file.path.starts_with("motifs/") || file.text.find(name) == std::string_view::npos) continue;
    if (std::ranges::any_of(ast::parse(file.text, std::string(file.path)), isIt))
      return concat("; the library has one: add 'use \"", file.path.substr(file.path.rfind('/') + 1), "\";'");
  }
  return "";
}

std::string Program::writtenName(const std::string& fullName) {
  return fullName.substr(fullName.starts_with(kLibraryPrefix) ? kLibraryPrefix.size() : 0);
}

// Layouts come last, so that their sets may be declared after them.
void Program::declareAll() {
  names_.clear();
  ops_.clear();
  codecs_.clear();
  usersCodecs_.clear();
  layouts_.clear();
  bases_.clear();
  additions_.clear();
  for (const ast::Declaration& declaration : declarations_) declare(declaration);
  for (const ast::Declaration& declaration : declarations_) {
    const ast::TypeSet* addition = additionIn(declaration);
    if (addition == nullptr) continue;
    const std::string name = fullName(addition->name, addition->location);
    if (find<ast::TypeSet>(name) == nullptr)
      fail(Rule::Type, addition->location, "there is no set of types named '", addition->name, "' to add to");
    additions_[name].insert(additions_[name].end(), addition->members.begin(), addition->members.end());
  }
  for (const ast::Declaration& declaration : declarations_) {
    const auto* codec = std::get_if<ast::Codec>(&declaration);
    if (codec != nullptr && codec->isLayout()) declareLayout(declaration);
  }
  for (const ast::Declaration& declaration : declarations_) {
    if (const auto* codec = std::get_if<ast::Codec>(&declaration)) declareMembers(*codec);
  }
}

void Program::declare(const ast::Declaration& declaration) {
  const std::string& name = ast::nameOf(declaration);
  const Location& location = ast::locationOf(declaration);
  // The types that most sources never name leave their names free.
  const std::optional<Element> element = findElement(name);
  if ((element && element != Element::I64 && !isByteFloat(*element)) || name == "int" || name == "bool")
    fail(Rule::Type, location, "'", name, "' is a built-in type");
  if (const auto* op = std::get_if<ast::Op>(&declaration)) {
    const auto [first, added] = ops_.try_emplace({name, isLibrary(location)}, op);
    if (!added) failTwice("the op '" + name + "'", location, first->second->location);
  }
  if (!declaresName(declaration)) return;
  declareName(fullName(name, location), declaration);
  const auto* codec = std::get_if<ast::Codec>(&declaration);
  if (codec != nullptr && !codec->isLayout()) codecs_[fullName(name, location)] = codec;
}

void Program::declareName(const std::string& name, const ast::Declaration& declaration) {
  const auto [first, added] = names_.try_emplace(name, &declaration);
  if (!added) failTwice("'" + name + "'", ast::locationOf(declaration), ast::locationOf(*first->second));
}

void Program::declareMembers(const ast::Codec& codec) {
  std::map<std::string, Location> members;
  for (const ast::Member& member : codec.members) {
    const auto [first, added] = members.try_emplace(ast::nameOf(member), ast::locationOf(member));
    if (!added) failTwice("'" + first->first + "'", ast::locationOf(member), first->second);
  }
  if (!codec.planes.empty()) return;
  const bool isUsers = !isLibrary(codec.location);
  for (const std::string& type : typesOf(codec)) {
    const ast::Codec* first = findCodec(type, codec.location);
    if (first != nullptr && isUsers != isLibrary(first->location))
      failTwice("the codec of " + type, codec.location, first->location);
    (isUsers ? usersCodecs_ : codecs_)[type] = &codec;
  }
}

void Program::declareLayout(const ast::Declaration& declaration) {
  const auto& layout = std::get<ast::Codec>(declaration);
  std::vector<std::string> formats;
  for (const std::string& base : expand(layout.extended)) {
    const std::string written = writtenName(base) + "_" + layout.name;
    // What the library has under that name gets its full name in the next round.
    if (!isLibrary(layout.location) && usersNames_.insert(written).second) names_.erase(written);
    const std::string& format = formats.emplace_back(fullName(written, layout.location));
    declareName(format, declaration);
    codecs_[format] = &layout;
    bases_[format] = base;
  }
  layouts_[fullName(layout.name, layout.location)] = std::move(formats);
}

std::vector<std::string> Program::filesThatAdd() const {
  std::vector<std::string> files;
  for (const ast::Declaration& declaration : declarations_) {
    const ast::TypeSet* addition = additionIn(declaration);
    if (addition == nullptr || std::ranges::count(files, addition->location.file) > 0) continue;
    if (isLibrary(find<ast::TypeSet>(fullName(addition->name, addition->location))->location))
      files.push_back(addition->location.file);
  }
  return files;
}

const ast::Op* Program::findOp(const std::string& name, const Location& place) const {
  for (const bool isLibrarys : {isLibrary(place), true}) {
    if (const auto found = ops_.find({name, isLibrarys}); found != ops_.end()) return found->second;
  }
  return nullptr;
}

const ast::Codec* Program::findFormat(const std::string& type) const {
  const ast::Codec* codec = codecIn(codecs_, type);
  return codec != nullptr && !codec->planes.empty() ? codec : nullptr;
}

std::vector<std::string> Program::typesOf(const ast::Codec& codec) const {
  if (codec.planes.empty()) return expand(codec.extended);
  const std::string name = fullName(codec.name, codec.location);
  return codec.isLayout() ? layouts_.at(name) : std::vector{name};
}

std::string Program::baseOf(const std::string& type) const {
  const auto found = bases_.find(type);
  return found == bases_.end() ? "" : found->second;
}

const ast::Codec* Program::findCodec(const std::string& type, const Location& place) const {
  const ast::Codec* users = codecIn(usersCodecs_, type);
  return users != nullptr && !isLibrary(place) ? users : codecIn(codecs_, type);
}

const ast::Member* Program::findMember(const std::string& type, const std::string& name, const Location& place) const {
  for (const ast::Codec* codec : {findCodec(type, place), codecIn(codecs_, type)}) {
    if (const ast::Member* member = codec != nullptr ? codec->find(name) : nullptr) return member;
  }
  return nullptr;
}

// The place can be in a contract of the library that a member of a user's codec names.
const ast::Codec* Program::codecAround(const std::string& self, const Location& place) const {
  const ast::Codec* codec = findCodec(self, place);
  return codec != nullptr && (isLibrary(codec->location) || !isLibrary(place)) ? codec : nullptr;
}

const ast::Codec* Program::codecOfEntry(const std::string& name) const {
  const size_t dot = name.find('.');
  if (dot == std::string::npos) return nullptr;
  const ast::Member* member = findMember(name.substr(0, dot), name.substr(dot + 1), {});
  return member == nullptr ? nullptr : findCodec(name.substr(0, dot), ast::locationOf(*member));
}

const ast::Function& Program::entry(const std::string& name) const {
  if (const auto* function = find<ast::Function>(name)) return *function;
  if (const ast::Codec* codec = codecOfEntry(name)) {
    if (const auto* motif = std::get_if<ast::Function>(codec->find(name.substr(name.find('.') + 1)))) return *motif;
  }
  std::vector<std::string> known;
  for (const auto& [each, declaration] : names_) {
    if (std::holds_alternative<ast::Function>(*declaration)) known.push_back(each);
  }
  for (const auto* codecs : {&usersCodecs_, &codecs_}) {
    for (const auto& [type, codec] : *codecs) {
      for (const ast::Member& member : codec->members) {
        if (std::holds_alternative<ast::Function>(member)) known.push_back(type + "." + ast::nameOf(member));
      }
    }
  }
  failUsage("there is no kernel or motif named '", name, "'; the sources have ", known.empty() ? "none" : join(known));
}

std::optional<Storage> Program::storageOf(const std::string& type) const {
  if (type == "int") return Storage{.unitBytes = 4, .blockUnits = 2};
  if (findFormat(type) != nullptr) return storageOfFormat(*this, type);
  const std::optional<Element> element = findElement(type);
  return element ? std::optional(Storage{.unitBytes = sizeOf(*element)}) : std::nullopt;
}

std::vector<std::string> Program::typeNames() const {
  std::vector<std::string> names;
  names.reserve(kElements + codecs_.size());
  for (int i = 0; i < kElements; ++i) names.emplace_back(nameOf(static_cast<Element>(i)));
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
    const std::string name = fullName(member.text, member.location);
    if (!seen.insert(name).second) continue;
    if (const auto* set = find<ast::TypeSet>(name)) {
      if (additions_.contains(name)) schedule(additions_.at(name));
      schedule(set->members);
    } else if (findElement(name) || findFormat(name) != nullptr) {
      types.push_back(name);
    } else if (const auto layout = layouts_.find(name); layout != layouts_.end()) {
      for (const std::string& format : layout->second) {
        if (seen.insert(format).second) types.push_back(format);
      }
    } else if (find<ast::Codec>(name) != nullptr) {
      fail(Rule::Type, member.location, "the layout '", member.text, "' is needed before its formats are known");
    } else {
      fail(Rule::Type, member.location, "'", member.text, "' is no element type, format or set of types");
    }
  }
  if (types.empty()) fail(Rule::Type, members[0].location, "this set holds only itself");
  return types;
}

}  // namespace tenon
