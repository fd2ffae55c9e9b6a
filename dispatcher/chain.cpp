// Checks how data flows through a route's steps, and sums them up as one signature.
#include "dispatcher/chain.h"

#include <algorithm>

#include "contracts/element.h"
#include "dispatcher/inherit.h"

namespace tenon {
namespace {

using Link = Chain::Link;

bool writesAny(const Link& link, const std::vector<std::string>& names) {
  for (size_t i = 0; i < link.arguments.size(); ++i) {
    if (link.kernel->parameters[i].access != Access::In && std::ranges::count(names, link.arguments[i]) > 0)
      return true;
  }
  return false;
}

// Whether the same launch has been made, and all that it read and wrote is still there.
bool repeats(const Link& link, const std::vector<Link>& earlier) {
  if (std::ranges::count(link.kernel->parameters, Access::InOut, &Parameter::access) > 0) return false;
  bool isKept = false;
  for (const Link& other : earlier) {
    const auto isNamedAlike = [&](const auto& each) { return other.nameOf(each.name) == link.nameOf(each.name); };
    const bool isSame = other.kernel == link.kernel && other.arguments == link.arguments &&
                        std::ranges::all_of(link.kernel->typeParameters, isNamedAlike) &&
                        std::ranges::all_of(link.kernel->dimensions, isNamedAlike);
    isKept = isSame || (isKept && !writesAny(other, link.arguments));
  }
  return isKept;
}

class Linker {
 public:
  Linker(std::span<const std::string> operands, const Merge& merge) : operands_(operands), merge_(merge) {}

  void add(const Step& step, Link link) {
    const Signature& kernel = *link.kernel;
    for (const Parameter& parameter : kernel.parameters) {
      const std::string name = link.nameOf(parameter.name);
      if (std::ranges::count(link.arguments, name) > 0)
        fail(Rule::Type, step.kernel.location, "'", name, "' stands for two parameters of ", kernel.name);
      link.arguments.push_back(name);
    }
    if (repeats(link, chain_.links)) return;
    for (size_t i = 0; i < link.arguments.size(); ++i) {
      Parameter parameter = kernel.parameters[i];
      if (kernel.findTypeParameter(parameter.type) != nullptr) parameter.type = link.nameOf(parameter.type);
      if (!parameter.overwriter.empty()) parameter.overwriter = link.nameOf(parameter.overwriter);
      if (isOperand(link.arguments[i])) parameter.shape = shapeInOp(parameter, link);
      if (parameter.shape.size() > kMaxRank)
        fail(Rule::Type, step.kernel.location, "'", link.arguments[i], "' would have over ", kMaxRank, " axes");
      use(link.arguments[i], parameter, step.kernel);
    }
    chain_.links.push_back(std::move(link));
  }

  Chain finish(const Route& route) {
    const auto isMain = [&](const Link& link) {
      return link.callee == nullptr && link.kernel->name == route.kernel.text;
    };
    while (!isMain(chain_.links[chain_.main])) ++chain_.main;
    const Signature& main = *chain_.links[chain_.main].kernel;
    chain_.signature = {.name = main.name, .location = main.location, .tunings = main.tunings};
    for (const std::string& name : operands_) {
      if (!declared_.contains(name))
        fail(Rule::Type, route.when.location, "no step of this route has the operand '", name, "'");
      addOperand(declared_.at(name));
    }
    for (const Link& link : chain_.links) {
      for (const TypeParameter& parameter : link.kernel->typeParameters) {
        if (!isSetByScratch(link, parameter.name)) addTypeParameter(link, parameter);
      }
    }
    return std::move(chain_);
  }

 private:
  bool isOperand(const std::string& name) const { return std::ranges::count(operands_, name) > 0; }

  std::vector<Expr> shapeInOp(const Parameter& parameter, const Link& link) const {
    std::vector<Expr> shape;
    for (const Expr& written : parameter.shape) {
      const Expr extent = renamed(written, link.names);
      if (!merge_ || !extent.isName() || extent.text != merge_.name.text) {
        shape.push_back(extent);
      } else if (shape.empty() && parameter.shape.size() > 1) {
        for (const std::string& axis : merge_.axes) shape.push_back({.location = extent.location, .text = axis});
      } else {
        shape.push_back(renamed(extent, {{extent.text, merge_.product()}}));
      }
    }
    return shape;
  }

  bool isDimension(const std::string& name) const {
    const auto declares = [&](const Link& link) {
      return std::ranges::any_of(link.kernel->dimensions,
                                 [&](const Dimension& each) { return link.nameOf(each.name) == name; });
    };
    return std::ranges::count(merge_.axes, name) > 0 || std::ranges::any_of(chain_.links, declares);
  }

  void use(const std::string& name, const Parameter& parameter, const Located& step) {
    const bool isScratch = !isOperand(name);
    const auto [entry, isNew] = declared_.try_emplace(name, parameter);
    Parameter& first = entry->second;
    if (isNew && isScratch && (parameter.access != Access::Out || parameter.shape.empty())) {
      fail(Rule::Type, step.location, "'", name, "' is none of the op's operands, so it is scratch, and ", step.text,
           " must write it as an 'out' view, or come after a step that does");
    }
    if (parameter.shape.size() != first.shape.size()) {
      fail(Rule::Type, step.location, "'", name, "' has ", parameter.shape.size(), " axes in ", step.text, ", but ",
           first.shape.size(), " in an earlier step");
    }
    if (!isNew && parameter.isStable && first.access != Access::In)
      fail(Rule::Type, step.location, step.text, " takes '", name, "' as stable, but an earlier step writes it");
    if ((parameter.isDistinct || parameter.isSorted) && (isScratch || first.access != Access::In)) {
      fail(Rule::Type, step.location, step.text, " needs a promise about '", name,
           "', which only the op's caller can give, but an earlier step writes it");
    }
    first.addDuties(parameter);
    if (first.access == Access::In && parameter.access != Access::In) first.access = Access::InOut;
    first.name = name;
    if (isScratch && chain_.scratch[name].empty() && findElement(parameter.type)) chain_.scratch[name] = parameter.type;
  }

  void addOperand(const Parameter& operand) {
    Signature& signature = chain_.signature;
    for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
      const Expr& extent = operand.shape[axis];
      if (!extent.isName() || signature.hasDimension(extent.text) || !isDimension(extent.text)) continue;
      signature.dimensions.push_back(
          {extent.text, static_cast<int>(signature.parameters.size()), static_cast<int>(axis)});
    }
    signature.parameters.push_back(operand);
  }

  // Such a type parameter is the step's own, whatever its name means to the op.
  bool isSetByScratch(const Link& link, const std::string& type) const {
    bool isSet = false;
    for (size_t i = 0; i < link.arguments.size(); ++i) {
      if (link.kernel->parameters[i].type != type) continue;
      const auto scratch = chain_.scratch.find(link.arguments[i]);
      if (scratch == chain_.scratch.end()) return false;
      isSet = isSet || !scratch->second.empty();
    }
    return isSet;
  }

  // The main kernel's list counts where there are several, as it is usually the shortest.
  void addTypeParameter(const Link& from, const TypeParameter& parameter) {
    const std::string name = from.nameOf(parameter.name);
    if (chain_.signature.findTypeParameter(name) != nullptr) return;
    const Link& main = chain_.links[chain_.main];
    const TypeParameter* own = nullptr;
    for (const TypeParameter& each : main.kernel->typeParameters) {
      if (main.nameOf(each.name) == name && !isSetByScratch(main, each.name)) own = &each;
    }
    TypeParameter& added = chain_.signature.typeParameters.emplace_back(own != nullptr ? *own : parameter);
    added.name = name;
    // A leader comes before its follower, and may have been taken from another step.
    const TypeParameter* leader = chain_.signature.findTypeParameter(added.leader);
    const auto listsIt = [&](const Link& link) {
      const TypeParameter* twin = link.kernel->findTypeParameter(added.name);
      return twin != nullptr && twin->choices == added.choices &&
             link.kernel->findTypeParameter(added.leader)->choices == leader->choices;
    };
    if (leader == nullptr || std::ranges::none_of(chain_.links, listsIt)) added.leader.clear();
  }

  std::span<const std::string> operands_;
  const Merge& merge_;
  Chain chain_;
  std::map<std::string, Parameter> declared_;  // as its first step has it, but accessed and stable as in any so far
};

}  // namespace

bool Chain::worksInPlace(const std::string& output, const std::string& input) const {
  bool isWritten = false;
  for (const Link& link : links) {
    const auto find = [&](const std::string& name) {
      const auto found = std::ranges::find(link.arguments, name);
      return found == link.arguments.end() ? nullptr : &link.kernel->parameters[found - link.arguments.begin()];
    };
    const Parameter* source = find(input);
    const Parameter* target = find(output);
    if (source != nullptr && (isWritten || (target != nullptr && source->overwriter != target->name))) return false;
    isWritten = isWritten || target != nullptr;
  }
  return true;
}

bool Chain::hasTuning(const std::string& name) const {
  return std::ranges::any_of(links, [&](const Link& link) { return link.kernel->hasTuning(name); });
}

std::optional<std::vector<Values>> Chain::tuneSteps(const Values& mainTuning, const Values& fixed) const {
  Values known = mainTuning;
  known.insert(fixed.begin(), fixed.end());
  std::vector<Values> tunings;
  for (const Link& link : links) {
    const std::vector<Values> listed = link.kernel->listTunings(known);
    if (listed.empty()) return std::nullopt;
    known.insert(listed.front().begin(), listed.front().end());
    tunings.push_back(listed.front());
  }
  return tunings;
}

Chain chainOf(const Route& route, std::vector<Link> links, std::span<const std::string> operands, const Merge& merge) {
  Linker linker(operands, merge);
  const std::vector<Step> steps = route.listSteps();
  for (size_t i = 0; i < steps.size(); ++i) linker.add(steps[i], std::move(links[i]));
  return linker.finish(route);
}

}  // namespace tenon
