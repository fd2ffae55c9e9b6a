// Checks a route table, and gives names to the parts of a request.
#include "dispatcher/op.h"

#include <algorithm>
#include <strings.h>

#include "dispatcher/request.h"

namespace tenon {

Op::Op(RouteTable table, Catalog& catalog, Values tuning)
    : table_(std::move(table)), catalog_(catalog), tuning_(std::move(tuning)) {
  for (Route& route : table_.routes) checkRoute(route);
  for (Route& route : table_.routes) expandTypes(route.when);
  for (Condition& entry : table_.admits) expandTypes(entry);

  const Signature& lead = interface();
  for (size_t index = 0; index < lead.parameters.size(); ++index) {
    const Parameter& parameter = lead.parameters[index];
    const int first = static_cast<int>(index) * kSlotsPerArgument;
    slots_[parameter.name] = first;
    for (int axis = 0; axis < static_cast<int>(parameter.shape.size()); ++axis) {
      slots_[Variable{Variable::Kind::Alignment, parameter.name}.spelling()] = first + kAlignmentSlot;
      slots_[Variable{Variable::Kind::Extent, parameter.name, axis}.spelling()] = first + kExtentSlot + axis;
      slots_[Variable{Variable::Kind::Stride, parameter.name, axis}.spelling()] = first + kStrideSlot + axis;
    }
  }
  for (const Dimension& dimension : lead.dimensions) {
    slots_[dimension.name] = dimension.parameter * kSlotsPerArgument + kExtentSlot + dimension.axis;
  }
}

void Op::checkRoute(Route& route) {
  const auto& [kernel, location] = route.kernel;
  if (!signatures_.contains(kernel)) {
    try {
      signatures_.emplace(kernel, catalog_.signatureOf(kernel, tuning_));
    } catch (const Error& error) {
      if (error.diagnostic().rule != Rule::Usage || location.line == 0) throw;
      fail(Rule::Type, location, error.what());
    }
    checkSameInterface(signatureOf(route), location);
  }
  const Signature& signature = signatureOf(route);
  for (const auto& [name, value] : route.tuning) {
    if (!signature.hasTuning(name))
      fail(Rule::Type, route.when.location, kernel, " has no tuning value named '", name, "'");
  }
  if (signature.listTunings(route.tuning).empty()) {
    fail(Rule::Type, route.when.location, Instance{kernel, {}, route.tuning}.spelling(),
         " is no tuning that the kernel lists");
  }
}

void Op::checkSameInterface(const Signature& other, const Location& location) const {
  const Signature& lead = interface();
  const auto mismatch = [&](const std::string& name) {
    fail(Rule::Type, location, "an op's kernels have the same operands and dimensions, but ", lead.name, " and ",
         other.name, " differ in '", name, "'");
  };
  for (const auto& [one, two] : {std::pair{&lead, &other}, std::pair{&other, &lead}}) {
    for (const Parameter& parameter : one->parameters) {
      const Parameter* twin = two->findParameter(parameter.name);
      if (twin == nullptr || twin->access != parameter.access || twin->shape.size() != parameter.shape.size())
        mismatch(parameter.name);
    }
    // A dimension has one slot, so where one kernel declares it the other must have it too.
    for (const Dimension& dimension : one->dimensions) {
      const Expr& twin = two->findParameter(one->parameters[dimension.parameter].name)->shape[dimension.axis];
      if (!twin.isName() || twin.text != dimension.name) mismatch(dimension.name);
    }
  }
}

// Afterwards each filter lists plain types, spelt as the kernels spell them.
void Op::expandTypes(Condition& condition) {
  for (TypeFilter& filter : condition.types) {
    const auto& [name, location] = filter.name;
    if (!hasTypeParameter(name) && interface().findParameter(name) == nullptr) {
      fail(Rule::Type, location, "'", name, "' is no type parameter or operand of ", this->name());
    }
    for (const auto& [kernel, signature] : signatures_) {
      for (const TypeParameter& parameter : signature.typeParameters) {
        for (const std::string& choice : parameter.choices) {
          for (Expr& type : filter.types) {
            if (strcasecmp(type.text.c_str(), choice.c_str()) == 0) type.text = choice;
          }
        }
      }
    }
    const std::vector<std::string> types = catalog_.expand(filter.types);
    filter.types.clear();
    for (const std::string& type : types)
      filter.types.push_back({.kind = Expr::Kind::Name, .location = location, .text = type});
  }
}

bool Op::hasTuning(const std::string& name) const {
  return std::ranges::any_of(signatures_, [&](const auto& entry) { return entry.second.hasTuning(name); });
}

bool Op::hasTypeParameter(const std::string& name) const {
  return std::ranges::any_of(signatures_,
                             [&](const auto& entry) { return entry.second.findTypeParameter(name) != nullptr; });
}

std::vector<Values> Op::tuningsOf(const Route& route) const {
  const auto lacks = [&](const auto& entry) {
    return hasTuning(entry.first) && !signatureOf(route).hasTuning(entry.first);
  };
  if (std::ranges::any_of(tuning_, lacks)) return {};
  Values fixed = tuning_;
  fixed.insert(route.tuning.begin(), route.tuning.end());
  return signatureOf(route).listTunings(fixed);
}

// Passes each known type from a parameter to its type parameter, and on to the other parameters of that type.
void Op::bindTypes(TypeNames& types) const {
  for (const bool toParameters : {false, true}) {
    for (const Route& route : table_.routes) {
      const Signature& signature = signatureOf(route);
      if (toParameters) signature.tieTypes(types);
      for (const Parameter& parameter : signature.parameters) {
        if (signature.findTypeParameter(parameter.type) == nullptr) continue;
        const auto known = types.find(toParameters ? parameter.type : parameter.name);
        if (known != types.end()) types.try_emplace(toParameters ? parameter.name : parameter.type, known->second);
      }
    }
  }
}

TypeNames Op::completeTypes(const TypeNames& given, const TypeNames& preferred) const {
  TypeNames types = given;
  bindTypes(types);
  types.insert(preferred.begin(), preferred.end());
  bindTypes(types);
  if (!table_.admits.empty()) {
    for (const TypeFilter& filter : table_.admits.front().types)
      types.try_emplace(filter.name.text, filter.types.front().text);
    bindTypes(types);
  }
  for (const Route& route : table_.routes) {
    const Signature& signature = signatureOf(route);
    for (const TypeParameter& parameter : signature.typeParameters) {
      types.try_emplace(parameter.name, parameter.choices.front());
      signature.tieTypes(types);
    }
    for (const Parameter& parameter : signature.parameters) {
      const bool isGeneric = signature.findTypeParameter(parameter.type) != nullptr;
      types.try_emplace(parameter.name, isGeneric ? types.at(parameter.type) : parameter.type);
    }
    bindTypes(types);
  }
  return types;
}

std::optional<int> Op::slotOf(const std::string& spelling) const {
  const auto found = slots_.find(spelling);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tenon
