// An extent may also read a type's size, or a tuning value: those of the op's first instance.
#include "dispatcher/extents.h"

#include <algorithm>

namespace tenon {
namespace {

// A type that the kernel does not list is refused anyway.
Instance firstInstance(const Op& op, const TypeNames& types) {
  const Signature& interface = op.interface();
  Instance instance{interface.name};
  for (const TypeParameter& parameter : interface.typeParameters) {
    const std::string& type = types.at(parameter.name);
    instance.types[parameter.name] = std::ranges::count(parameter.choices, type) > 0 ? type : parameter.choices.front();
  }
  const auto isLead = [&](const Route& route) { return &op.signatureOf(route) == &interface; };
  const std::vector<Values> tunings = op.tuningsOf(*std::ranges::find_if(op.table().routes, isLead));
  instance.tuning = (tunings.empty() ? interface.listTunings() : tunings).front();
  return instance;
}

}  // namespace

Extents::Extents(const Op& op, const TypeNames& types, Values values, Device device)
    : instance_(firstInstance(op, types)), scope_(op.catalog().scopeOf(instance_)), known_(std::move(values)) {
  known_.insert(instance_.tuning.begin(), instance_.tuning.end());
  known_.merge(device.values());
}

void Extents::add(const std::string& operand, int axis, int64_t extent) {
  known_[Variable{Variable::Kind::Extent, operand, axis}.spelling()] = extent;
}

}  // namespace tenon
