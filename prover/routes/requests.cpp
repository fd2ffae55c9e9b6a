// Turns the variables of contracts into terms over one request, and models back into requests.
#include "prover/routes/requests.h"

#include <set>
#include <utility>

#include "contracts/range.h"
#include "prover/routes/nonlinear.h"

namespace tenon {
namespace {

constexpr int64_t kOrdinaryExtent = 256;

// Between the operands of a request that is only explained. Small odd numbers divide it too.
constexpr int64_t kOperandDistance = int64_t{3 * 3 * 5 * 7 * 11 * 13} << 42;

std::string spell(Variable::Kind kind, const std::string& view, size_t axis = 0) {
  return Variable{kind, view, static_cast<int>(axis)}.spelling();
}

std::string spellOffset(const std::string& view) { return "offset(" + view + ")"; }

bool isCounted(const Parameter& parameter) {
  return parameter.shape.empty() && (parameter.type == "int" || parameter.type == "bool");
}

std::vector<TypeNames> listNamedTypes(const Condition& entry) {
  std::vector<TypeNames> all(1);
  for (const TypeFilter& filter : entry.types) {
    if (all.size() * filter.types.size() > kMaxCombinations)
      fail(Rule::Type, entry.location, "this entry names more than ", kMaxCombinations, " combinations of types");
    for (TypeNames& types : std::exchange(all, {})) {
      for (const Expr& type : filter.types) {
        types[filter.name.text] = type.text;
        all.push_back(types);
      }
    }
  }
  return all;
}

bool mentions(const Expr& expr, const std::string& name) {
  const auto inside = [&](const Expr& each) { return mentions(each, name); };
  return (expr.isName() && expr.text == name) || std::ranges::any_of(expr.operands, inside);
}

// Callees answer for their own types. Where nothing else reads a type parameter, one type without blocks allows every
// shape that the others do, and so stands for all that no condition names.
Signature withoutCalleesTypes(const Op& op, const Chain& chain) {
  std::vector<const Condition*> conditions;
  for (const Condition& entry : op.table().admits) conditions.push_back(&entry);
  for (const Route& route : op.table().routes) conditions.push_back(&route.when);
  Signature signature = chain.signature;
  for (TypeParameter& parameter : signature.typeParameters) {
    const auto takesIt = [&](const Chain::Link& link) {
      return link.callee == nullptr && std::ranges::any_of(link.kernel->typeParameters, [&](const TypeParameter& own) {
               return link.nameOf(own.name) == parameter.name;
             });
    };
    const auto readsIt = [&](const Condition& condition) {
      return std::ranges::any_of(condition.predicates,
                                 [&](const Expr& each) { return mentions(each, parameter.name); });
    };
    const auto isReadBy = [&](const Route& route) { return &op.chainOf(route) == &chain && readsIt(route.when); };
    if (std::ranges::any_of(chain.links, takesIt) || std::ranges::any_of(op.table().admits, readsIt) ||
        std::ranges::any_of(op.table().routes, isReadBy)) {
      continue;
    }
    std::set<std::string> named;
    for (const Condition* condition : conditions) {
      for (const auto& [name, types] : condition->types) {
        const Parameter* operand = chain.signature.findParameter(name.text);
        if ((operand != nullptr ? operand->type : name.text) != parameter.name) continue;
        for (const Expr& type : types) named.insert(type.text);
      }
    }
    const auto plain = std::ranges::find_if(parameter.choices, [&](const std::string& type) {
      return !named.contains(type) && op.catalog().storageOf(type).value_or(Storage{}).blockValues == 1;
    });
    if (plain == parameter.choices.end()) continue;
    named.insert(*plain);
    std::erase_if(parameter.choices, [&](const std::string& type) { return !named.contains(type); });
  }
  return signature;
}

bool hasTooManyTypes(const Signature& signature) {
  double count = 1;
  for (const TypeParameter& each : signature.typeParameters) {
    if (each.leader.empty()) count *= static_cast<double>(each.choices.size());
  }
  return count > kMaxCombinations;
}

// Whether a route with calls takes all of the signature's types, and can be judged by few of them.
bool isBackedByCalls(const Op& op, const Signature& signature) {
  return std::ranges::any_of(op.chains(), [&](const Chain& chain) {
    const auto isTaken = [&](const TypeParameter& parameter) {
      const TypeParameter* twin = chain.signature.findTypeParameter(parameter.name);
      const auto isListed = [&](const std::string& type) { return std::ranges::count(twin->choices, type) > 0; };
      return twin != nullptr && parameter.leader.empty() && std::ranges::all_of(parameter.choices, isListed);
    };
    return !hasTooManyTypes(withoutCalleesTypes(op, chain)) && std::ranges::all_of(signature.typeParameters, isTaken);
  });
}

// Each parameter has each of its types at least once.
std::vector<TypeNames> sampleTypes(const Signature& signature) {
  size_t most = 0;
  for (const TypeParameter& each : signature.typeParameters) most = std::max(most, each.choices.size());
  std::vector<TypeNames> all(most);
  for (size_t i = 0; i < most; ++i) {
    for (size_t shift = i; const TypeParameter& each : signature.typeParameters)
      all[i][each.name] = each.choices[shift++ % each.choices.size()];
  }
  return all;
}

// The roots with a number in place of one of the pool's symbols.
std::vector<Term> withValue(Terms& terms, size_t symbols, std::span<const Term> roots, Term symbol, int64_t value) {
  std::vector<Term> arguments(symbols);
  for (size_t i = 0; i < symbols; ++i) arguments[i] = terms.symbol(static_cast<int64_t>(i));
  arguments[terms[symbol].value] = terms.constant(value);
  const std::vector<Term> copies = terms.importAll(Formula(terms.nodes().begin(), terms.nodes().end()), arguments);
  std::vector<Term> results;
  for (const Term root : roots) results.push_back(copies[root]);
  return results;
}

// For conditions that need an uncommon size, such as T == 5, and that ordinary sizes break in a nonlinear part.
std::optional<Point> guessLoosely(Requests& requests, std::span<const Term> conditions, Wanted wanted) {
  const std::vector<int64_t> hints = findLooseSizes(requests.terms(), conditions, requests.dimensions());
  return hints.empty() ? std::nullopt : guessRequest(requests, conditions, wanted, hints);
}

// With the signature of its route.
std::pair<Instance, const Signature*> findLead(const Op& op, const TypeNames& types) {
  std::pair<Instance, const Signature*> nearest;
  for (const Chain& chain : op.chains()) {
    Instance instance{chain.signature.name};
    bool isListed = true;
    for (const TypeParameter& parameter : chain.signature.typeParameters) {
      const auto type = types.find(parameter.name);
      const bool fits = type != types.end() && std::ranges::count(parameter.choices, type->second) > 0;
      instance.types[parameter.name] = fits ? type->second : parameter.choices.front();
      isListed = isListed && fits;
    }
    if (isListed) return {instance, &chain.signature};
    if (nearest.second == nullptr) nearest = {instance, &chain.signature};
  }
  return nearest;
}

}  // namespace

std::vector<TypeNames> listTypeChoices(const Op& op) { return listTypeChoices(op, op.table().admits); }

std::vector<TypeNames> listTypeChoices(const Op& op, std::span<const Condition> entries) {
  std::vector<TypeNames> choices;
  std::set<TypeNames> seen;
  const auto add = [&](const TypeNames& given) {
    TypeNames types = op.completeTypes(given);
    if (seen.insert(types).second) choices.push_back(std::move(types));
  };
  for (const Chain& chain : op.chains()) {
    const Signature signature = withoutCalleesTypes(op, chain);
    // The route with calls has to cover `admits` alone, so some of this one's types are enough to show that it is
    // alive.
    const bool isSampled = hasTooManyTypes(signature) && isBackedByCalls(op, signature);
    for (TypeNames& types : isSampled ? sampleTypes(signature) : signature.listTypes()) {
      for (const Parameter& parameter : signature.parameters)
        types[parameter.name] = signature.findTypeParameter(parameter.type) ? types.at(parameter.type) : parameter.type;
      add(types);
    }
  }
  const size_t listed = choices.size();
  for (const Condition& entry : entries) {
    for (const TypeNames& named : listNamedTypes(entry)) {
      const auto covers = [&](const TypeNames& types) { return std::ranges::includes(types, named); };
      if (std::ranges::none_of(std::span(choices).first(listed), covers)) add(named);
    }
  }
  return choices;
}

bool areTypesSampled(const Op& op) { return std::ranges::any_of(op.chains(), hasTooManyTypes, &Chain::signature); }

bool matchesTypes(const Condition& condition, const TypeNames& types) {
  return std::ranges::all_of(condition.types, [&](const TypeFilter& filter) {
    return std::ranges::count(filter.types, types.at(filter.name.text), &Expr::text) > 0;
  });
}

Instance leadInstance(const Op& op, const TypeNames& types) { return findLead(op, types).first; }

Requests::Requests(const Op& op, TypeNames types, std::optional<int> multiprocessors)
    : op_(op), types_(std::move(types)), usualMultiprocessors_(multiprocessors.value_or(kUsualMultiprocessors)) {
  requireRange(pool_.symbol(kMultiprocessors), multiprocessors.value_or(1),
               multiprocessors.value_or(kMaxMultiprocessors));
  if (multiprocessors) derived_[kMultiprocessors] = terms().constant(*multiprocessors);
  Term isKnownArch = terms().constant(0);
  for (const int arch : kArchitectures) isKnownArch = either(isKnownArch, isArch(arch));
  require(isKnownArch);

  auto [lead, signature] = findLead(op, types_);
  lead.tuning = signature->listTunings().front();
  for (const Dimension& dimension : op.interface().dimensions) dimensions_.push_back(pool_.symbol(dimension.name));
  // The other rules of a merge multiply strides, and are left out.
  if (const Merge& merge = op.table().merge)
    require(atMost(terms().make(TermOp::Mul, pool_.symbol(merge.axes[0]), pool_.symbol(merge.axes[1])), kMaxExtent));
  for (const Parameter& parameter : op.interface().parameters) {
    if (!isCounted(parameter)) continue;
    const bool isBool = parameter.type == "bool";
    requireRange(scalars_.emplace_back(pool_.symbol(parameter.name)), isBool ? 0 : INT64_MIN, isBool ? 1 : INT64_MAX);
  }
  const PredicateScope scope = op.catalog().scopeOf(lead);
  for (const Parameter& parameter : op.interface().parameters) {
    if (!parameter.shape.empty()) addView(*signature->findParameter(parameter.name), scope, lead.tuning);
  }
}

void Requests::addView(const Parameter& parameter, const PredicateScope& scope, const Values& tuning) {
  View view{parameter.name, op_.catalog().storageOf(types_.at(parameter.name)).value_or(Storage{})};
  for (const Expr& written : parameter.shape) {
    const Predicate extent = resolveInteger(written, scope);
    std::vector<Term> arguments;
    for (const Variable& each : extent.variables) {
      const std::string spelling = each.spelling();
      arguments.push_back(tuning.contains(spelling) ? terms().constant(tuning.at(spelling)) : variable(spelling));
    }
    const Term term = terms().import(extent.formula, arguments);
    require(definedAndTrue(terms(), both(atLeast(term, 0), atMost(term, kMaxExtent))));
    derived_[spell(Variable::Kind::Extent, view.name, view.extents.size())] = term;
    view.extents.push_back(term);
  }
  const size_t last = view.extents.size() - 1;
  const Term blockValues = terms().constant(view.storage.blockValues);
  require(divides(blockValues, view.extents[last]));
  view.rowUnits = times(terms().make(TermOp::Div, view.extents[last], blockValues), view.storage.blockUnits);
  derived_[spell(Variable::Kind::Stride, view.name, last)] = terms().constant(1);

  const int64_t mostUnits = INT64_MAX / view.storage.unitBytes;
  view.offset = pool_.symbol(spellOffset(view.name));
  requireRange(view.offset, 0, mostUnits);
  if (view.storage.isTiled() && last >= 1) {
    addTiled(std::move(view));
    return;
  }
  view.hasRows = terms().constant(1);
  for (size_t axis = 0; axis < last; ++axis) view.hasRows = both(view.hasRows, atLeast(view.extents[axis], 1));
  for (size_t axis = 0; axis < last; ++axis) {
    const Term stride = view.strides.emplace_back(pool_.symbol(spell(Variable::Kind::Stride, view.name, axis)));
    requireRange(stride, 0, INT64_MAX);
    Term rule = atMost(stride, mostUnits);
    if (parameter.access != Access::In) rule = both(rule, terms().make(TermOp::LessEqual, view.rowUnits, stride));
    require(either(either(negate(view.hasRows), atMost(view.extents[axis], 1)), rule));
  }
  views_.push_back(std::move(view));
}

// It is taken as its first plane: dense, so only a stack has a stride among the symbols.
void Requests::addTiled(View view) {
  const Tiling& first = view.storage.planes.front();
  const size_t outer = view.extents.size() - 2;
  const auto tiles = [&](size_t axis, int side) {
    return terms().make(TermOp::CeilDiv, view.extents[outer + axis], terms().constant(side));
  };
  view.tileRows = tiles(0, first.rows);
  view.hasRows = atLeast(view.tileRows, 1);
  view.rowUnits = times(tiles(1, first.values), first.units);
  derived_[spell(Variable::Kind::Stride, view.name, outer)] = view.rowUnits;
  const Term step = terms().constant(kMatrixAlignment / first.unitBytes);
  Term isAligned = divides(step, view.offset);
  if (outer > 0) {
    const Term pitch = view.strides.emplace_back(pool_.symbol(spell(Variable::Kind::Stride, view.name, 0)));
    requireRange(pitch, 0, INT64_MAX);
    view.hasRows = both(view.hasRows, atLeast(view.extents[0], 1));
    const Term isInStep = both(divides(step, pitch), atMost(pitch, INT64_MAX / first.unitBytes));
    isAligned = both(isAligned, either(atMost(view.extents[0], 1), isInStep));
  }
  require(either(negate(view.hasRows), isAligned));
  views_.push_back(std::move(view));
}

Term Requests::hasWholeBlocks() {
  Term all = terms().constant(1);
  for (const View& view : views_) {
    const Term block = terms().constant(view.storage.isTiled() ? 1 : view.storage.blockUnits);
    all = both(all, divides(block, view.offset));
    for (const Term stride : view.strides) all = both(all, divides(block, stride));
  }
  return all;
}

Term Requests::variable(const std::string& spelling) {
  const auto found = derived_.find(spelling);
  return found != derived_.end() ? found->second : pool_.symbol(spelling);
}

Term Requests::aligned(const View& view, Term bytes) {
  Term all = divides(bytes, times(view.offset, view.storage.unitBytes));
  for (size_t axis = 0; axis < view.strides.size(); ++axis) {
    const Term step = times(view.strides[axis], view.storage.unitBytes);
    all = both(all, either(atMost(view.extents[axis], 1), divides(bytes, step)));
  }
  if (view.storage.isTiled())
    all = both(all, either(atMost(view.tileRows, 1), divides(bytes, times(view.rowUnits, view.storage.unitBytes))));
  return either(negate(view.hasRows), all);
}

// `aligned` becomes a fact about the offset and the strides. Any other use of an alignment leaves it a free symbol.
std::vector<Term> Requests::import(const Contract& contract, std::span<const Term> roots, const Values& constants) {
  const Terms& from = contract.terms;
  const auto alignedView = [&](const TermNode& node) -> const View* {
    if (node.op != TermOp::Equal || from.constantOf(node.b) != 0 || from[node.a].op != TermOp::Mod) return nullptr;
    const TermNode& value = from[from[node.a].a];
    if (value.op != TermOp::Symbol) return nullptr;
    const auto found = std::ranges::find(views_, contract.symbols[value.value],
                                         [](const View& view) { return spell(Variable::Kind::Alignment, view.name); });
    return found == views_.end() ? nullptr : &*found;
  };
  const std::vector<bool> needed = from.neededBy(roots);
  std::vector<Term> copies(needed.size());
  for (size_t term = 0; term < needed.size(); ++term) {
    if (!needed[term]) continue;
    const TermNode& node = from.nodes()[term];
    if (node.op == TermOp::Constant) {
      copies[term] = terms().constant(node.value);
    } else if (node.op == TermOp::Symbol) {
      const std::string& spelling = contract.symbols[node.value];
      copies[term] = constants.contains(spelling) ? terms().constant(constants.at(spelling)) : variable(spelling);
    } else if (const View* view = alignedView(node)) {
      copies[term] = aligned(*view, copies[from[node.a].b]);
    } else {
      copies[term] = terms().make(node.op, copies[node.a], copies[node.b], copies[node.c]);
    }
  }
  std::vector<Term> results;
  for (const Term root : roots) results.push_back(copies[root]);
  return results;
}

Answer Requests::check(std::vector<Term> conditions) {
  if (std::ranges::count(conditions, terms().constant(0)) > 0) return Answer::Impossible;
  conditions.push_back(valid_);
  if (!isNonlinear(terms(), conditions)) return tenon::check(terms(), conditions);
  if (contradictLinearly(terms(), conditions)) return Answer::Impossible;
  return findAny(std::move(conditions)) ? Answer::Possible : Answer::Unknown;
}

bool Requests::allHold(std::span<const Term> conditions, const Point& point) const {
  const auto values = evaluate(point);
  return std::ranges::all_of(conditions, [&](Term each) { return values[each] == 1; });
}

Point Requests::denseAt(std::span<const int64_t> sizes, int arch) const {
  Point point = complete({});
  point[std::ranges::find(pool_.symbols, "arch") - pool_.symbols.begin()] = arch;
  for (size_t i = 0; i < sizes.size(); ++i) point[pool_.terms[dimensions_[i]].value] = sizes[i];
  for (const View& view : views_) {
    if (view.strides.empty()) continue;
    const Term last = view.rowUnits;
    point[pool_.terms[view.strides.back()].value] = evaluateAll(pool_.terms.nodes().first(last + 1), point)[last];
  }
  return withDenseOuterAxes(std::move(point));
}

std::optional<Point> Requests::findMisaligned(std::vector<Term> conditions, int arch) const {
  conditions.push_back(valid_);
  std::vector<int64_t> sizes(dimensions_.size(), kOrdinaryExtent);
  const auto misaligned = [&] {
    Point point = denseAt(sizes, arch);
    for (const View& view : views_) {
      if (!view.storage.isTiled()) point[pool_.terms[view.offset].value] = view.storage.blockUnits;
    }
    return point;
  };
  if (!allHold(conditions, misaligned())) return std::nullopt;
  // Twice, since one dimension may have to wait for another that it equals.
  for (size_t i = 0; i < 2 * sizes.size(); ++i) {
    int64_t& size = sizes[i % sizes.size()];
    const int64_t before = size;
    for (size = 1; size < before && !allHold(conditions, misaligned());) size = std::min(2 * size, before);
  }
  return misaligned();
}

Point Requests::ordinary() const {
  return denseAt(std::vector<int64_t>(dimensions_.size(), kOrdinaryExtent), kDefaultArch);
}

std::optional<Point> Requests::findLinearly(std::span<const Term> conditions, std::span<const Term> wishes,
                                            std::span<const Term> smallest, const Point& near) {
  const auto solve = [&](std::span<const Term> required, std::span<const Term> wished) {
    const std::vector<Term> linear = linearizeAt(*this, near, required);
    return findModel(terms(), linear, linearizeAt(*this, near, wished), smallest);
  };
  std::optional<Model> model = solve(conditions, wishes);
  // Where the outer of two merged axes is 1, their product is linear.
  if (const Merge& merge = op_.table().merge; merge && !model) {
    const Term outer = pool_.symbol(merge.axes[0]);
    std::vector<Term> required = withValue(terms(), pool_.symbols.size(), conditions, outer, 1);
    required.push_back(equal(outer, terms().constant(1)));
    model = solve(required, withValue(terms(), pool_.symbols.size(), wishes, outer, 1));
  }
  if (!model) return std::nullopt;
  for (const Point& point : {withDenseOuterAxes(complete(*model)), complete(*model)}) {
    if (allHold(conditions, point)) return point;
  }
  return std::nullopt;
}

Point Requests::complete(const Model& model) const {
  Point point(pool_.symbols.size(), 0);
  point[std::ranges::find(pool_.symbols, kMultiprocessors) - pool_.symbols.begin()] = usualMultiprocessors_;
  for (const auto& [number, value] : model) point[number] = value;
  return point;
}

std::optional<Point> Requests::findAny(std::vector<Term> conditions) {
  conditions.push_back(valid_);
  if (isNonlinear(terms(), conditions)) {
    std::optional<Point> found = guessRequest(*this, conditions, Wanted::Any);
    if (!found) found = findLinearly(conditions, {}, dimensions_, ordinary());
    return found ? found : guessLoosely(*this, conditions, Wanted::Any);
  }
  const std::optional<Model> model = findModel(terms(), conditions);
  return model ? std::optional(complete(*model)) : std::nullopt;
}

std::optional<Point> Requests::findSmallest(std::vector<Term> conditions, std::vector<Term> wishes) {
  conditions.push_back(valid_);
  wishes.push_back(hasWholeBlocks());
  for (const Term dimension : dimensions_) wishes.push_back(atLeast(dimension, 1));
  wishes.push_back(isArch(kDefaultArch));
  wishes.push_back(equal(pool_.symbol(kMultiprocessors), terms().constant(usualMultiprocessors_)));
  std::vector<Term> smallest = dimensions_;
  smallest.insert(smallest.end(), scalars_.begin(), scalars_.end());
  for (const View& view : views_) {
    wishes.push_back(atMost(view.offset, 0));
    smallest.push_back(view.offset);
    if (view.strides.empty()) continue;
    wishes.push_back(equal(view.strides.back(), view.rowUnits));
    wishes.push_back(terms().make(TermOp::LessEqual, view.rowUnits, view.strides.back()));
    smallest.push_back(view.strides.back());
  }
  if (isNonlinear(terms(), conditions)) {
    const std::optional<Point> guessed = guessRequest(*this, conditions, Wanted::Smallest);
    const std::optional<Point> solved = findLinearly(conditions, wishes, smallest, guessed.value_or(ordinary()));
    if (solved || guessed) return solved ? solved : guessed;
    return guessLoosely(*this, conditions, Wanted::Smallest);
  }
  if (isNonlinear(terms(), wishes)) wishes = linearizeAt(*this, ordinary(), wishes);
  const std::optional<Model> model = findModel(terms(), conditions, wishes, smallest);
  if (!model) return std::nullopt;

  // Dense outer strides are products of symbols, so they are tried on the numbers instead of wished for.
  const Point dense = withDenseOuterAxes(complete(*model));
  return allHold(conditions, dense) ? dense : complete(*model);
}

Point Requests::withDenseOuterAxes(Point point) const {
  for (const View& view : views_) {
    for (size_t axis = view.strides.size(); axis-- > 1;) {
      const auto values = evaluate(point);
      int64_t stride = 0;
      if (apply(TermOp::Mul, *values[view.strides[axis]], values[view.extents[axis]].value_or(0), 0, stride))
        point[pool_.terms[view.strides[axis - 1]].value] = stride;
    }
  }
  return point;
}

int64_t Requests::valueOf(const std::string& spelling, const Point& point) const {
  return *point.at(std::ranges::find(pool_.symbols, spelling) - pool_.symbols.begin());
}

std::vector<Argument> Requests::argumentsOf(const Op& op, const Point& point) const {
  const auto values = evaluate(point);
  std::vector<Argument> request;
  for (const Parameter& parameter : op.interface().parameters) {
    Argument& argument = request.emplace_back();
    if (isCounted(parameter)) argument.value = valueOf(parameter.name, point);
    if (parameter.shape.empty()) continue;
    const View& view = *std::ranges::find(views_, parameter.name, &View::name);
    argument.value = static_cast<int64_t>(request.size() * kOperandDistance +
                                          static_cast<uint64_t>(*values[view.offset]) * view.storage.unitBytes);
    for (size_t i = 0; i < view.extents.size(); ++i) argument.extents[i] = values[view.extents[i]].value_or(0);
    for (size_t i = 0; i < view.strides.size(); ++i) argument.strides[i] = *values[view.strides[i]];
  }
  return request;
}

Counterexample Requests::exampleOf(const Point& point) const {
  Counterexample example{{op_.name()}};
  for (const auto& [name, type] : types_) {
    // An operand's type is given too where no type parameter implies it and the kernels differ in it.
    const Parameter* parameter = op_.interface().findParameter(name);
    if (parameter == nullptr || (!op_.hasTypeParameter(parameter->type) && parameter->type != type))
      example.instance.types[name] = type;
  }
  const Device device = deviceOf(point);
  example.values["arch"] = device.arch;
  if (device.multiprocessors != kUsualMultiprocessors) example.values[kMultiprocessors] = device.multiprocessors;
  for (const std::vector<Term>* symbols : {&dimensions_, &scalars_}) {
    for (const Term term : *symbols) {
      const int64_t number = pool_.terms[term].value;
      example.values[pool_.symbols[number]] = *point[number];
    }
  }
  const auto values = evaluate(point);
  for (const View& view : views_) {
    const auto inValues = [&](Term units) {
      int64_t count = 0;
      // The command line counts the offset of a tiled format in bytes.
      if (view.storage.isTiled()) return *values[units] * view.storage.unitBytes;
      const int64_t blocks = *values[units] / view.storage.blockUnits;
      return apply(TermOp::Mul, blocks, view.storage.blockValues, 0, count) ? count : INT64_MAX;
    };
    if (values[view.offset] != 0) example.offsets[view.name] = inValues(view.offset);
    if (!view.storage.isTiled() && !view.strides.empty() && values[view.strides.back()] != values[view.rowUnits])
      example.strides[view.name] = inValues(view.strides.back());
  }
  return example;
}

std::string Requests::describe(const Point& point) const {
  const Counterexample example = exampleOf(point);
  std::vector<std::string> parts;
  for (const auto& [name, type] : example.instance.types) parts.push_back(concat(name, " = ", type));
  for (const auto& [name, value] : example.values) {
    if (name != "arch" || value != kDefaultArch) parts.push_back(concat(name, " = ", value));
  }
  const auto values = evaluate(point);
  for (const View& view : views_) {
    Wide dense = values[view.rowUnits].value_or(0);
    for (size_t axis = view.strides.size(); axis-- > 0;) {
      const int64_t stride = *values[view.strides[axis]];
      if (stride != (view.storage.isTiled() ? 0 : dense))
        parts.push_back(concat(spell(Variable::Kind::Stride, view.name, axis), " = ", stride));
      dense = Wide{stride} * values[view.extents[axis]].value_or(0);
    }
    if (values[view.offset] != 0) parts.push_back(concat(spellOffset(view.name), " = ", *values[view.offset]));
  }
  return parts.empty() ? "any request" : join(parts);
}

}  // namespace tenon
