// Looks up a signature's parts, and enumerates its instances.
#include "contracts/signature.h"

#include <algorithm>

namespace tenon {
namespace {

template <class Item>
const Item* findNamed(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

// Each of `sofar` joined with each of `choices`; the later choice varies fastest.
template <class Map>
std::vector<Map> product(const std::vector<Map>& sofar, const std::vector<Map>& choices, const Location& location) {
  if (sofar.size() * choices.size() > kMaxCombinations) {
    fail(Rule::Type, location, "these lists make more than the limit of ", kMaxCombinations, " combinations");
  }
  std::vector<Map> all;
  for (const Map& start : sofar) {
    for (const Map& choice : choices) all.emplace_back(start).insert(choice.begin(), choice.end());
  }
  return all;
}

}  // namespace

std::optional<int64_t> Storage::offsetOf(size_t plane, int64_t n, int64_t k) const {
  int64_t offset = 0;
  for (size_t i = 0; i < plane; ++i) {
    const int64_t padding = i + 1 < planes.size() ? kPlaneAlignment - 1 : 0;
    int64_t size = 0;
    if (__builtin_mul_overflow(planes[i].rowsOf(n), planes[i].rowUnitsOf(k) * planes[i].unitBytes, &size) ||
        __builtin_add_overflow(size, padding, &size) || __builtin_add_overflow(offset, size & ~padding, &offset)) {
      return std::nullopt;
    }
  }
  return offset;
}

const Parameter* Signature::findParameter(std::string_view wanted) const { return findNamed(parameters, wanted); }

const TypeParameter* Signature::findTypeParameter(std::string_view wanted) const {
  return findNamed(typeParameters, wanted);
}

bool Signature::hasDimension(std::string_view wanted) const { return findNamed(dimensions, wanted) != nullptr; }

bool Signature::hasTuning(std::string_view wanted) const {
  return std::ranges::any_of(tunings, [&](const Tuning& tuning) { return std::ranges::count(tuning.names, wanted); });
}

std::vector<Values> Signature::listTunings(const Values& fixed) const {
  std::vector<Values> all(1);
  for (const Tuning& tuning : tunings) {
    std::vector<Values> choices;
    for (const std::vector<int64_t>& row : tuning.rows) {
      Values choice;
      for (size_t i = 0; i < row.size(); ++i) choice[tuning.names[i]] = row[i];
      const auto agrees = [&](const auto& entry) {
        return !fixed.contains(entry.first) || fixed.at(entry.first) == entry.second;
      };
      if (std::ranges::all_of(choice, agrees)) choices.push_back(std::move(choice));
    }
    all = product(all, choices, tuning.location);
  }
  return all;
}

std::vector<TypeNames> Signature::listTypes() const {
  std::vector<TypeNames> all(1);
  for (const TypeParameter& parameter : typeParameters) {
    if (!parameter.leader.empty()) continue;
    std::vector<TypeNames> choices;
    choices.reserve(parameter.choices.size());
    for (const std::string& choice : parameter.choices) choices.push_back({{parameter.name, choice}});
    all = product(all, choices, parameter.location);
  }
  for (TypeNames& types : all) tieTypes(types);
  return all;
}

void Signature::tieTypes(TypeNames& types) const {
  for (const TypeParameter& parameter : typeParameters) {
    if (parameter.leader.empty()) continue;
    if (const std::string* tied = tiedType(parameter, types)) types.try_emplace(parameter.name, *tied);
    if (!types.contains(parameter.name)) continue;
    const auto found = std::ranges::find(parameter.choices, types.at(parameter.name));
    if (found == parameter.choices.end()) continue;
    types.try_emplace(parameter.leader,
                      findTypeParameter(parameter.leader)->choices[found - parameter.choices.begin()]);
  }
}

const std::string* Signature::tiedType(const TypeParameter& follower, const TypeNames& types) const {
  if (!types.contains(follower.leader)) return nullptr;
  const std::vector<std::string>& leading = findTypeParameter(follower.leader)->choices;
  const auto found = std::ranges::find(leading, types.at(follower.leader));
  return found == leading.end() ? nullptr : &follower.choices[found - leading.begin()];
}

std::string Instance::spelling() const {
  std::vector<std::string> bindings;
  bindings.reserve(types.size() + tuning.size());
  for (const auto& [name, type] : types) bindings.push_back(concat(name, "=", type));
  for (const auto& [name, value] : tuning) bindings.push_back(concat(name, "=", value));
  return bindings.empty() ? kernel : concat(kernel, "<", join(bindings), ">");
}

}  // namespace tenon
