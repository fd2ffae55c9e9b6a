// Gives a route table what its op's declaration says.
#include <algorithm>

#include "dispatcher/routes.h"

namespace tenon {

void adopt(RouteTable& table, OpDeclaration declaration, bool isBound) {
  table.declaration = std::make_shared<const OpDeclaration>(std::move(declaration));
  table.isBound = isBound;
  const auto isEmpty = [](const Condition& each) { return each.types.empty() && each.predicates.empty(); };
  const OpDeclaration& op = *table.declaration;
  if (!isBound || op.contract.empty() || !std::ranges::all_of(table.admits, isEmpty)) return;
  Condition admitted{startOf(op.contract.front()), {}, op.contract};
  for (const Parameter& parameter : op.signature.parameters) {
    const TypeParameter* generic = op.signature.findTypeParameter(parameter.type);
    // The kernels may have other names for the type parameters, so the first operand of each stands for it.
    const bool isTied = generic != nullptr &&
                        &*std::ranges::find(op.signature.parameters, parameter.type, &Parameter::type) != &parameter;
    if (isTied || parameter.type == "int" || parameter.type == "bool") continue;
    TypeFilter& filter = admitted.types.emplace_back(TypeFilter{{parameter.name, parameter.location}, {}});
    for (const std::string& type : generic != nullptr ? generic->choices : std::vector{parameter.type})
      filter.types.push_back({.location = parameter.location, .text = type});
  }
  table.admits = {std::move(admitted)};
}

}  // namespace tenon
