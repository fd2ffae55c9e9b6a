// Checks a route table, and gives names to the parts of a request.
#include "dispatcher/op.h"

#include <algorithm>
#include <strings.h>

#include "dispatcher/invariance.h"

namespace tenon {
namespace {

// An inherited route of the library keeps its kernels, even where the user has others of the same names.
void resolveKernels(RouteTable& table, Catalog& catalog) {
  const auto resolve = [&](Located& kernel) { kernel.text = catalog.nameOf(kernel.text, kernel.location); };
  resolve(table.model);
  for (std::vector<Route>* routes : {&table.routes, &table.invariantRoutes}) {
    for (Route& route : *routes) {
      resolve(route.kernel);
      for (Step& step : route.steps) {
        if (!step.callee) resolve(step.kernel);
      }
    }
  }
}

RouteTable asCalled(const RouteTable& table, Catalog& catalog) {
  return table.isCalledInvariantly && Op(table, catalog).knowsDimension(table.tokens()) ? batchInvariant(table) : table;
}

// The name of an operand or a dimension that the two do not share.
std::optional<std::string> findDifference(const Signature& first, const Signature& second) {
  for (const auto& [one, two] : {std::pair{&first, &second}, std::pair{&second, &first}}) {
    for (const Parameter& parameter : one->parameters) {
      const Parameter* twin = two->findParameter(parameter.name);
      if (twin == nullptr || twin->access != parameter.access || twin->shape.size() != parameter.shape.size())
        return parameter.name;
    }
    // A dimension has one slot, so where one kernel declares it the other must have it too.
    for (const Dimension& dimension : one->dimensions) {
      const Expr& twin = two->findParameter(one->parameters[dimension.parameter].name)->shape[dimension.axis];
      if (!twin.isName() || twin.text != dimension.name) return dimension.name;
    }
  }
  return std::nullopt;
}

}  // namespace

struct Op::Callee {
  Callee(const RouteTable& table, Catalog& catalog) : op(asCalled(table, catalog), catalog), signature(op.interface()) {
    signature.name = op.name();
    signature.specialized.clear();
    signature.tunings.clear();
    for (const Chain& chain : op.chains()) {
      for (TypeParameter& parameter : signature.typeParameters) {
        const TypeParameter* twin = chain.signature.findTypeParameter(parameter.name);
        for (const std::string& type : twin != nullptr ? twin->choices : std::vector<std::string>()) {
          if (std::ranges::count(parameter.choices, type) == 0) parameter.choices.push_back(type);
        }
      }
      for (Parameter& parameter : signature.parameters)
        parameter.addDuties(*chain.signature.findParameter(parameter.name));
    }
  }

  Op op;
  Signature signature;  // the op as one kernel, with the types of all its routes
};

Op::~Op() = default;

Op::Op(RouteTable table, Catalog& catalog, Values tuning)
    : table_(std::move(table)), catalog_(catalog), tuning_(std::move(tuning)) {
  resolveKernels(table_, catalog_);
  linkRoutes();
  for (const Chain& chain : chains_) addTypeParameters(chain);
  for (const Route& route : table_.routes) {
    checkSameInterface(signatureOf(route), route.kernel.location);
    checkTuning(route);
  }
  for (const Route& route : table_.invariantRoutes) load(route.kernel);
  applyDeclaration();
  settleInPlace();
  checkBatch();
  checkMerge();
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

const Signature& Op::load(const Located& kernel) {
  if (const auto known = signatures_.find(kernel.text); known != signatures_.end()) return known->second;
  try {
    return signatures_.emplace(kernel.text, catalog_.signatureOf(kernel.text, tuning_)).first->second;
  } catch (const Error& error) {
    if (error.diagnostic().rule != Rule::Usage || kernel.location.line == 0) throw;
    fail(Rule::Type, kernel.location, error.what());
  }
}

Chain::Link Op::linkOf(const Step& step) {
  if (!step.callee) return {&load(step.kernel), {}, step.names};
  std::unique_ptr<Callee>& callee = callees_[step.callee.get()];
  if (!callee) callee = std::make_unique<Callee>(*step.callee, catalog_);
  return {&callee->signature, {}, step.names, &callee->op};
}

void Op::linkRoutes() {
  for (const Route& route : table_.routes) {
    for (const Step& step : route.listSteps()) linkOf(step);
  }
  const auto namesOf = [](const Signature& signature) {
    std::vector<std::string> names;
    names.reserve(signature.parameters.size());
    for (const Parameter& parameter : signature.parameters) names.push_back(parameter.name);
    return names;
  };
  const auto single = std::ranges::find_if(table_.routes, [](const Route& each) { return each.steps.empty(); });
  std::vector<std::string> operands;
  for (const auto& [name, location] : table_.operands) {
    if (std::ranges::count(operands, name) > 0) fail(Rule::Type, location, "the operand '", name, "' stands twice");
    if (operands.size() == kMaxParameters)
      fail(Rule::Type, location, "an op has at most ", kMaxParameters, " operands");
    operands.push_back(name);
  }
  if (operands.empty() && (table_.merge || (single == table_.routes.end() && table_.model.text.empty()))) {
    if (!table_.isBound) {
      fail(Rule::Syntax, table_.op.location, table_.merge ? "it has a 'merge'" : "no route is a single kernel",
           ", so 'operands' must list the op's operands, or the sources must declare the op");
    }
    operands = namesOf(table_.declaration->signature);
  }
  bool isInOwnOrder = operands.empty();
  if (isInOwnOrder) {
    operands = namesOf(single != table_.routes.end() ? load(single->kernel)
                                                     : catalog_.signatureOf(table_.model.text, tuning_));
  }

  if (isInOwnOrder && table_.isBound) {
    const std::vector<std::string> declared = namesOf(table_.declaration->signature);
    isInOwnOrder = !std::ranges::is_permutation(declared, operands) || declared == operands;
    if (!isInOwnOrder || single == table_.routes.end()) operands = declared;
  }

  using Key = std::vector<std::tuple<std::string, Renaming, const RouteTable*>>;
  std::map<Key, size_t> known;
  for (const Route& route : table_.routes) {
    Key key{{route.kernel.text, {}, nullptr}};
    for (const Step& step : route.steps) key.emplace_back(step.kernel.text, step.names, step.callee.get());
    const auto [entry, isNew] = known.try_emplace(key, chains_.size());
    chainIndices_.push_back(entry->second);
    if (!isNew) continue;
    const Signature& main = load(route.kernel);
    const bool isAlone = route.steps.empty() && isInOwnOrder;
    std::vector<Chain::Link> links;
    for (const Step& step : route.listSteps()) links.push_back(linkOf(step));
    chains_.push_back(isAlone ? Chain{.links = {{&main, namesOf(main)}}, .signature = main}
                              : tenon::chainOf(route, std::move(links), operands, table_.merge));
  }
  if (single != table_.routes.end()) lead_ = chainIndices_[single - table_.routes.begin()];
}

void Op::applyDeclaration() {
  if (!table_.declaration) return;
  const Signature& declared = table_.declaration->signature;
  if (table_.isBound) {
    const auto differs = [&](const std::string& name) {
      throw Error({Rule::Type,
                   table_.routes.front().kernel.location,
                   concat("the op ", declared.name, " and its kernel ", interface().name, " differ in '", name, "'"),
                   {{declared.location, "the op is declared here"}}});
    };
    if (const std::optional<std::string> name = findDifference(declared, interface())) differs(*name);
    for (size_t i = 0; i < declared.parameters.size(); ++i) {
      if (declared.parameters[i].name != interface().parameters[i].name)
        fail(Rule::Type, table_.operands.at(i).location, "the op ", declared.name, " has '",
             declared.parameters[i].name, "' in this place");
    }
  } else if (findDifference(declared, interface())) {
    table_.declaration.reset();
    return;
  }
  for (Chain& chain : chains_) {
    for (Parameter& parameter : chain.signature.parameters) {
      const Parameter& own = *declared.findParameter(parameter.name);
      if (table_.isBound && ((parameter.isDistinct && !own.isDistinct) || (parameter.isSorted && !own.isSorted)))
        fail(Rule::Type, parameter.location, chain.signature.name, " needs a promise about '", own.name,
             "' that the op's 'where' does not ask of its caller");
      parameter.isDistinct = parameter.isDistinct || own.isDistinct;
      parameter.isSorted = parameter.isSorted || own.isSorted;
      parameter.fallback = own.fallback;
    }
  }
}

// A declared op says which outputs may be in place. Another has those of its first kernel that all routes allow.
void Op::settleInPlace() {
  const Signature source = table_.isBound ? table_.declaration->signature : interface();
  for (const Parameter& input : source.parameters) {
    const Parameter* output = source.findParameter(input.overwriter);
    const auto unfit = std::ranges::find_if_not(table_.routes, [&](const Route& route) {
      return output == nullptr || chainOf(route).worksInPlace(output->name, input.name);
    });
    if (table_.isBound && unfit != table_.routes.end()) {
      fail(Rule::Type, unfit->kernel.location, "the op ", name(), " has in_place(", input.overwriter, ", ", input.name,
           "), so a kernel that takes both must say that too, and no later step may read '", input.name, "'");
    }
    const bool isAllowed = output != nullptr && output->access == Access::Out && input.access == Access::In &&
                           unfit == table_.routes.end();
    for (Chain& chain : chains_)
      std::ranges::find(chain.signature.parameters, input.name, &Parameter::name)->overwriter =
          isAllowed ? output->name : "";
  }
}

void Op::addTypeParameters(const Chain& chain) {
  for (const Chain::Link& link : chain.links) {
    for (const TypeParameter& parameter : link.kernel->typeParameters)
      firstTypes_.try_emplace(link.nameOf(parameter.name), parameter.choices.front());
  }
}

void Op::checkTuning(const Route& route) const {
  const Chain& chain = chainOf(route);
  for (const auto& [name, value] : route.tuning) {
    if (!chain.hasTuning(name))
      fail(Rule::Type, route.when.location, route.spelling(), " has no tuning value named '", name, "'");
  }
  const std::vector<Values> listed = chain.signature.listTunings(route.tuning);
  if (std::ranges::any_of(listed, [&](const Values& each) { return chain.tuneSteps(each, route.tuning).has_value(); }))
    return;
  fail(Rule::Type, route.when.location, Instance{route.kernel.text, {}, route.tuning}.spelling(), " is no tuning that ",
       listed.empty() ? "the kernel lists" : "all steps of this route list");
}

void Op::checkBatch() const {
  for (const std::vector<Located>* names : {&table_.batch, &table_.broadcast}) {
    for (const auto& [operand, location] : *names) {
      const Parameter* parameter = interface().findParameter(operand);
      if (parameter == nullptr || parameter->shape.empty() || parameter->shape.size() + kBatchAxes > kMaxRank)
        fail(Rule::Type, location, "'", operand, "' is no view of ", name(), " with room for batch axes");
      if (names == &table_.broadcast && (table_.batch.empty() || batchingOf(operand) == Batching::Full))
        fail(Rule::Type, location, "'", operand,
             "' is broadcast, so 'batch' must name other operands, and not this one");
    }
  }
  for (const Parameter& parameter : interface().parameters) {
    if (table_.batch.empty() || parameter.access == Access::In || batchingOf(parameter.name) == Batching::Full)
      continue;
    fail(Rule::Type, table_.batch.front().location, "'", parameter.name, "' is written, so 'batch' must name it");
  }
}

bool Op::isMerged(const Parameter& operand) const {
  const auto isAxis = [&](size_t axis) {
    return operand.shape[axis].isName() && operand.shape[axis].text == table_.merge.axes[axis];
  };
  return table_.merge && operand.shape.size() > 2 && isAxis(0) && isAxis(1);
}

void Op::checkMerge() const {
  if (!table_.merge ||
      std::ranges::any_of(interface().parameters, [&](const Parameter& each) { return isMerged(each); }))
    return;
  fail(Rule::Type, table_.merge.name.location, "no operand of ", name(), " has '", table_.merge.name.text,
       "' as the first of several axes");
}

Batching Op::batchingOf(const std::string& operand) const {
  if (std::ranges::count(table_.batch, operand, &Located::text) > 0) return Batching::Full;
  return std::ranges::count(table_.broadcast, operand, &Located::text) > 0 ? Batching::Broadcast : Batching::None;
}

void Op::checkSameInterface(const Signature& other, const Location& location) const {
  if (const std::optional<std::string> name = findDifference(interface(), other)) {
    fail(Rule::Type, location, "an op's kernels have the same operands and dimensions, but ", interface().name, " and ",
         other.name, " differ in '", *name, "'");
  }
}

// Afterwards each filter lists plain types, spelt as the kernels spell them.
void Op::expandTypes(Condition& condition) {
  for (TypeFilter& filter : condition.types) {
    const auto& [name, location] = filter.name;
    const auto hasIt = [&](const Route& route) {
      return &route.when == &condition && chainOf(route).scratch.contains(name);
    };
    if (!hasTypeParameter(name) && interface().findParameter(name) == nullptr &&
        std::ranges::none_of(table_.routes, hasIt)) {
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

Values Op::fixedTuning(const Route& route) const {
  Values fixed = tuning_;
  fixed.insert(route.tuning.begin(), route.tuning.end());
  return fixed;
}

std::vector<Values> Op::tuningsOf(const Route& route) const {
  const Chain& chain = chainOf(route);
  const auto lacks = [&](const auto& entry) { return hasTuning(entry.first) && !chain.hasTuning(entry.first); };
  if (std::ranges::any_of(tuning_, lacks)) return {};
  const Values fixed = fixedTuning(route);
  std::vector<Values> tunings = chain.signature.listTunings(fixed);
  if (chain.links.size() > 1) std::erase_if(tunings, [&](const Values& each) { return !chain.tuneSteps(each, fixed); });
  return tunings;
}

std::vector<Values> Op::tuneSteps(const Route& route, const Values& tuning) const {
  const Chain& chain = chainOf(route);
  return chain.links.size() == 1 ? std::vector{tuning} : chain.tuneSteps(tuning, fixedTuning(route)).value();
}

// Passes each known type from a parameter to its type parameter, and on to the other parameters of that type.
void Op::bindTypes(TypeNames& types) const {
  for (const bool toParameters : {false, true}) {
    for (const Chain& chain : chains_) {
      const Signature& signature = chain.signature;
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
  for (const Chain& chain : chains_) {
    const Signature& signature = chain.signature;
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
  // Those that scratch sets in every route.
  types.insert(firstTypes_.begin(), firstTypes_.end());
  return types;
}

std::optional<int> Op::slotOf(const std::string& spelling) const {
  const auto found = slots_.find(spelling);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tenon
