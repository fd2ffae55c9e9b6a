// Lays scratch out in the workspace, and rewrites each step's contract in the op's variables.
#include "dispatcher/plan.h"

#include <algorithm>

#include "contracts/defined.h"
#include "contracts/element.h"
#include "dispatcher/inherit.h"
#include "dispatcher/invariance.h"

namespace tenon {
namespace {

using Kind = Variable::Kind;
using Variables = std::map<std::string, Term>;

std::string spell(Kind kind, const std::string& name, size_t axis = 0) {
  return Variable{kind, name, static_cast<int>(axis)}.spelling();
}

// Calls `visit(kind, axis)` for each variable that a parameter has.
template <class Visit>
void forEachVariable(const Parameter& parameter, Visit visit) {
  visit(Kind::Value, 0);
  if (!parameter.shape.empty()) visit(Kind::Alignment, 0);
  for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
    visit(Kind::Extent, axis);
    visit(Kind::Stride, axis);
  }
}

// States predicates on behalf of `owner`, all at one place.
Contract contractFrom(const std::string& text, const Location& location, const std::string& owner) {
  Contract contract;
  for (const Predicate& predicate : resolveContract(parseExprs(text, location), {})) contract.add(predicate, owner);
  for (Clause& clause : contract.clauses) clause.predicate.location = location;
  return contract;
}

// Binds the variables of all steps. It needs no kernel's contract.
class Binder {
 public:
  Binder(const Op& op, const Candidate& candidate, Plan& plan)
      : op_(op), chain_(op.chainOf(*candidate.route)), plan_(plan) {
    plan.workspaceBytes = number(0);
    for (const Parameter& operand : op.interface().parameters) {
      forEachVariable(operand, [&](Kind kind, size_t axis) { addSymbol(spell(kind, operand.name, axis)); });
    }
    for (const Dimension& dimension : op.interface().dimensions) addSymbol(dimension.name);
    if (const Merge& merge = op.table().merge)
      known_[merge.name.text] = make(TermOp::Mul, known_.at(merge.axes[0]), known_.at(merge.axes[1]));
    for (size_t i = 0; i < chain_.links.size(); ++i) bind(chain_.links[i], candidate.steps[i]);
    if (!chain_.scratch.empty()) requireWorkspace(plan, candidate.route->when.location, op.name());
  }

  // The op's own, those of scratch, and the dimensions that only steps have.
  const Variables& variables() const { return known_; }

 private:
  Term number(int64_t value) { return plan_.terms.constant(value); }
  Term make(TermOp op, Term a, Term b = 0, Term c = 0) { return plan_.terms.make(op, a, b, c); }
  void addSymbol(const std::string& spelling) { known_[spelling] = plan_.symbol(spelling); }
  void require(Stated predicate, Term holds, std::vector<std::pair<std::string, Term>> values) {
    if (plan_.terms.constantOf(holds) != 1) plan_.clauses.push_back({std::move(predicate), holds, std::move(values)});
  }

  void bind(const Chain::Link& link, const Instance& instance) {
    const Signature& kernel = *link.kernel;
    Variables& own = plan_.steps.emplace_back().variables;
    // What exists already comes first, since the shape of new scratch may read it.
    for (const bool wantsNew : {false, true}) {
      std::vector<bool> isBound(link.arguments.size());
      for (size_t i = 0; i < link.arguments.size(); ++i) {
        const Parameter& parameter = kernel.parameters[i];
        const std::string& name = link.arguments[i];
        if (known_.contains(name) == wantsNew) continue;
        if (wantsNew) addScratch(name, parameter, instance, own);
        const bool isMerged = merges(parameter, name);
        forEachVariable(parameter, [&](Kind kind, size_t axis) {
          const bool hasAxis = kind == Kind::Extent || kind == Kind::Stride;
          own[spell(kind, parameter.name, axis)] = known_.at(spell(kind, name, isMerged && hasAxis ? axis + 1 : axis));
        });
        if (isMerged) mergeAxes(name, parameter.name, own);
        isBound[i] = true;
      }
      for (const Dimension& dimension : kernel.dimensions) {
        if (isBound[dimension.parameter]) bindDimension(link, dimension, own);
      }
    }
  }

  // The kernel's view `as` has one axis for the operand's first two.
  void mergeAxes(const std::string& operand, const std::string& as, Variables& own) {
    const Merge& merge = op_.table().merge;
    own[spell(Kind::Extent, as)] = known_.at(merge.name.text);
    own[spell(Kind::Stride, as)] =
        make(TermOp::Select, make(TermOp::LessEqual, known_.at(merge.axes[1]), number(1)),
             known_.at(spell(Kind::Stride, operand, 0)), known_.at(spell(Kind::Stride, operand, 1)));
  }

  // The kernel takes the extent for granted, so where the name has a value already the two must be equal.
  void bindDimension(const Chain::Link& link, const Dimension& dimension, Variables& own) {
    const Parameter& parameter = link.kernel->parameters[dimension.parameter];
    const Expr& written = parameter.shape[dimension.axis];
    const std::string& view = link.arguments[dimension.parameter];
    const std::string spelling = spell(Kind::Extent, view, dimension.axis + (merges(parameter, view) ? 1 : 0));
    const Term extent = own.at(spell(Kind::Extent, parameter.name, dimension.axis));
    const Expr meaning = renamed(written, link.names);
    const Term value = own[dimension.name] = meaning.isName()
                                                 ? known_.try_emplace(meaning.text, extent).first->second
                                                 : extentOf(meaning, {}, {}, {}, "what a dimension stands for");
    if (extent == value || (op_.slotOf(spelling) && op_.slotOf(spelling) == op_.slotOf(print(meaning)))) return;
    require({spelling + " == " + print(meaning), written.location, link.kernel->name},
            make(TermOp::Equal, extent, value), {{spelling, extent}, {print(meaning), value}});
  }

  bool merges(const Parameter& parameter, const std::string& argument) const {
    const Parameter* operand = chain_.signature.findParameter(argument);
    return operand != nullptr && operand->shape.size() > parameter.shape.size();
  }

  Term extentOf(const Expr& written, const PredicateScope& scope, const Instance& instance, const Variables& own,
                const char* what) {
    const Predicate extent = resolveInteger(written, scope);
    std::vector<Term> arguments;
    for (const Variable& variable : extent.variables) {
      const std::string spelling = variable.spelling();
      if (instance.tuning.contains(spelling)) {
        arguments.push_back(number(instance.tuning.at(spelling)));
      } else if (own.contains(spelling) || known_.contains(spelling)) {
        arguments.push_back((own.contains(spelling) ? own : known_).at(spelling));
      } else if (isDeviceVariable(spelling)) {
        arguments.push_back(plan_.symbol(spelling));
      } else {
        fail(Rule::Type, variable.location, "this is ", what, " in a route of ", op_.name(),
             ", and no operand or earlier step gives '", spelling, "' a value");
      }
    }
    return plan_.terms.import(extent.formula, arguments);
  }

  void addScratch(const std::string& name, const Parameter& parameter, const Instance& instance, const Variables& own) {
    const std::string& type =
        instance.types.contains(parameter.type) ? instance.types.at(parameter.type) : parameter.type;
    const std::optional<Element> element = findElement(type);
    if (!element) fail(Rule::Type, parameter.location, "'", name, "' is scratch, which cannot hold ", type);
    const PredicateScope scope = op_.catalog().scopeOf(instance);
    std::vector<Term> extents;
    for (const Expr& written : parameter.shape) {
      const std::string spelling = spell(Kind::Extent, name, extents.size());
      const Term extent = known_[spelling] =
          extents.emplace_back(extentOf(written, scope, instance, own, "the shape of scratch"));
      const Term inRange = make(TermOp::And, make(TermOp::LessEqual, number(0), extent),
                                make(TermOp::LessEqual, extent, number(kMaxExtent)));
      require({concat("range(", spelling, ", 0, ", kMaxExtent, ")"), startOf(written), instance.kernel}, inRange,
              {{spelling, extent}});
    }
    Term values = number(1);
    for (size_t axis = extents.size(); axis-- > 0;) {
      known_[spell(Kind::Stride, name, axis)] = values;
      values = make(TermOp::Mul, values, extents[axis]);
    }
    const Term unit = number(sizeOf(*element));
    known_[spell(Kind::Alignment, name)] = alignmentOf(extents, unit);
    known_[name] = plan_.workspaceBytes;
    const Term lines = make(TermOp::CeilDiv, make(TermOp::Mul, values, unit), number(kScratchAlignment));
    const Term bytes = make(TermOp::Mul, lines, number(kScratchAlignment));
    plan_.workspaceBytes = make(TermOp::Add, plan_.workspaceBytes, bytes);
  }

  // Of a dense view, as far as that is known. All its strides are multiples of a row, so no product is needed.
  Term alignmentOf(const std::vector<Term>& extents, Term unit) {
    const Term rowBytes = make(TermOp::Mul, extents.back(), unit);
    Term alignment = unit;
    for (int64_t power = 2 * plan_.terms[unit].value; power <= kScratchAlignment; power *= 2) {
      const Term divides = make(TermOp::Equal, make(TermOp::Mod, rowBytes, number(power)), number(0));
      alignment = make(TermOp::Select, divides, number(power), alignment);
    }
    Term isOneRow = number(1);
    Term isEmpty = number(0);
    for (const Term extent : std::span(extents).first(extents.size() - 1)) {
      isOneRow = make(TermOp::And, isOneRow, make(TermOp::LessEqual, extent, number(1)));
      isEmpty = make(TermOp::Or, isEmpty, make(TermOp::LessEqual, extent, number(0)));
    }
    return make(TermOp::Select, isEmpty, number(0),
                make(TermOp::Select, isOneRow, number(kScratchAlignment), alignment));
  }

  const Op& op_;
  const Chain& chain_;
  Plan& plan_;
  Variables known_;
};

// `more` has the variables that it may read beyond the op's own.
Contract resolve(const Op& op, const Condition& condition, const Instance& scope,
                 const std::function<bool(const Variable&)>& more) {
  Contract contract;
  if (condition.predicates.empty()) return contract;
  std::vector<Expr> predicates = condition.predicates;
  if (const Merge& merge = op.table().merge) {
    for (Expr& predicate : predicates) predicate = renamed(predicate, {{merge.name.text, merge.product()}});
  }
  PredicateScope names = op.catalog().scopeOf(scope);
  names.declares = [&](const Expr& name) { return op.slotOf(name.text) || scope.tuning.contains(name.text); };
  for (const Predicate& predicate : resolveContract(predicates, names)) {
    for (const Variable& variable : predicate.variables) {
      const std::string spelling = variable.spelling();
      const Parameter* parameter = op.interface().findParameter(spelling);
      const bool isInteger = parameter == nullptr || (parameter->shape.empty() && parameter->type == "int");
      if (isDeviceVariable(spelling) || scope.tuning.contains(spelling)) continue;
      if (isInteger && (op.slotOf(spelling) || more(variable))) continue;
      fail(Rule::Type, variable.location, "'", spelling, "' is no dimension, stride or int parameter of ", op.name());
    }
    contract.add(predicate, op.name());
  }
  return contract;
}

// What a kernel's contract would say of these shapes.
KernelContract shapesOf(const Op& op, const Signature& callee, const Instance& instance, const Location& call) {
  KernelContract contract;
  contract.grid.fill(contract.terms.constant(0));
  const PredicateScope scope = op.catalog().scopeOf(instance);
  for (const Parameter& parameter : callee.parameters) {
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const Expr& written = parameter.shape[axis];
      const std::string text = concat(spell(Kind::Extent, parameter.name, axis), " == ", print(written));
      Predicate predicate = resolveContract(parseExprs(text, written.location), scope).front();
      predicate.location = startOf(written);
      contract.add(predicate, callee.name);
      contract.clauses.back().predicate.calls = {call};
    }
  }
  return contract;
}

// An invariant route serves no small batch if T alone decides that it would break some of them.
void requireAllSmallBatches(Plan& plan, const RouteTable& table) {
  const std::string tokens = table.tokens();
  const bool isMerged = table.merge.name.text == tokens;
  std::vector<bool> canHold(plan.clauses.size());
  std::vector<bool> canFail(plan.clauses.size());
  for (int64_t outer = 1; outer <= (isMerged ? kInvariantTokens : 1); ++outer) {
    for (int64_t inner = 1; outer * inner <= kInvariantTokens; ++inner) {
      const std::vector<std::optional<int64_t>> values = plan.evaluate([&](const std::string& name) {
        if (isMerged && name == table.merge.axes[0]) return std::optional(outer);
        return name == (isMerged ? table.merge.axes[1] : tokens) ? std::optional(inner) : std::nullopt;
      });
      for (size_t i = 0; i < canHold.size(); ++i) (values[plan.clauses[i].holds] == 0 ? canFail : canHold)[i] = true;
    }
  }
  for (size_t i = 0; i < canHold.size(); ++i) {
    if (!canHold[i] || !canFail[i]) continue;
    Stated predicate = plan.clauses[i].predicate;
    predicate.text += concat(", at each ", tokens, " up to ", kInvariantTokens, " for batch invariance");
    plan.clauses.push_back({std::move(predicate), plan.terms.constant(0)});
  }
}

}  // namespace

std::vector<Term> append(Contract& to, const Contract& from, const Variables& variables, std::vector<Term> roots) {
  for (const Clause& clause : from.clauses) {
    roots.push_back(clause.holds);
    for (const auto& [name, term] : clause.values) roots.push_back(term);
  }
  const std::vector<bool> needed = from.terms.neededBy(roots);
  std::vector<Term> copies(needed.size());
  std::vector<Term> symbols(from.symbols.size());
  // Folding drops a first operand, as in `K / M > 1 || true`, although the whole has a value only if that has one.
  std::vector<bool> hasLostOperand(needed.size());
  for (Term term = 0; term < std::ssize(needed); ++term) {
    if (!needed[term]) continue;
    const TermNode& node = from.terms[term];
    if (node.op == TermOp::Constant) {
      copies[term] = to.terms.constant(node.value);
    } else if (node.op == TermOp::Symbol) {
      const std::string& spelling = from.symbols[node.value];
      copies[term] = symbols[node.value] = variables.contains(spelling) ? variables.at(spelling) : to.symbol(spelling);
    } else {
      const Term first = copies[node.a];
      const Term copy = copies[term] = to.terms.make(node.op, first, copies[node.b], copies[node.c]);
      const bool keepsFirst = copy == first || (to.terms[copy].op == node.op && to.terms[copy].a == first);
      hasLostOperand[term] = (!keepsFirst && arityOf(to.terms[first].op) > 0) || hasLostOperand[node.a] ||
                             hasLostOperand[node.b] || hasLostOperand[node.c];
    }
  }
  for (Clause clause : from.clauses) {
    clause.holds = hasLostOperand[clause.holds]
                       ? to.terms.import(definedAndTrue(from.terms.extract(clause.holds)), symbols)
                       : copies[clause.holds];
    for (auto& [name, term] : clause.values) term = copies[term];
    to.clauses.push_back(std::move(clause));
  }
  return copies;
}

void requireWorkspace(Plan& plan, const Location& location, const std::string& owner) {
  const Term fits = plan.terms.make(TermOp::LessEqual, plan.workspaceBytes, plan.terms.constant(INT64_MAX));
  if (plan.terms.constantOf(fits) != 1)
    plan.clauses.push_back({{"a workspace whose size in bytes fits 63 bits", location, owner}, fits});
}

Instance Candidate::scope() const {
  Instance all{instance.kernel, {}, instance.tuning};
  const auto add = [&](size_t step) {
    for (const auto& [name, type] : steps[step].types) all.types.try_emplace(chain->links[step].nameOf(name), type);
  };
  add(chain->main);
  for (size_t step = 0; step < steps.size(); ++step) add(step);
  return all;
}

Plan planOf(const Op& op, const Candidate& candidate, bool withBodies) {
  Plan plan;
  const Binder binder(op, candidate, plan);
  Terms& terms = plan.terms;
  plan.launches = terms.constant(0);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Instance& instance = candidate.steps[i];
    const Chain::Link& link = op.chainOf(*candidate.route).links[i];
    const KernelContract own = link.callee != nullptr
                                   ? shapesOf(op, *link.kernel, instance, candidate.route->steps[i].kernel.location)
                               : withBodies ? op.catalog().contractOf(instance)
                                            : op.catalog().headerOf(instance);
    if (std::ranges::count(own.symbols, kMultiprocessors) > 0)
      plan.steps[i].variables[kMultiprocessors] = plan.symbol(kMultiprocessors);
    Plan::Launch& launch = plan.steps[i];
    const std::vector<Term> copies = append(plan, own, launch.variables, {own.grid.begin(), own.grid.end()});
    Term isLaunched = terms.constant(1);
    for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
      launch.grid[axis] = copies[own.grid[axis]];
      isLaunched = terms.make(TermOp::Min, isLaunched, launch.grid[axis]);
    }
    plan.launches = terms.make(TermOp::Add, plan.launches, isLaunched);
  }
  plan.grid = plan.steps[op.chainOf(*candidate.route).main].grid;
  if (candidate.route->isInvariant) requireAllSmallBatches(plan, op.table());
  return plan;
}

Contract wishOf(const Op& op, const Candidate& candidate) {
  const Chain& chain = op.chainOf(*candidate.route);
  Plan plan;
  std::optional<Binder> binder;
  Contract written = resolve(op, candidate.route->when, candidate.scope(), [&](const Variable& variable) {
    if (!binder) binder.emplace(op, candidate, plan);
    return binder->variables().contains(variable.spelling()) && !chain.scratch.contains(variable.spelling());
  });
  if (!binder) return written;
  plan.clauses.clear();
  append(plan, written, binder->variables());
  return {std::move(plan.terms), std::move(plan.symbols), std::move(plan.clauses)};
}

Contract mergeRulesOf(const Op& op) {
  const Merge& merge = op.table().merge;
  const auto& [outer, inner] = merge.axes;
  std::string text = concat(merge.product(), " <= ", kMaxExtent);
  for (const Parameter& operand : op.interface().parameters) {
    if (!op.isMerged(operand)) continue;
    const std::string& name = operand.name;
    text += concat(", ", spell(Kind::Extent, name, 0), " == ", outer, ", ", spell(Kind::Extent, name, 1), " == ", inner,
                   ", min(", outer, ", ", inner, ") <= 1 || ", spell(Kind::Extent, name, 2), " == 0 || ",
                   spell(Kind::Stride, name, 0), " == ", inner, " * ", spell(Kind::Stride, name, 1));
  }
  return contractFrom(text, merge.name.location, op.name());
}

Contract contractOf(const Op& op, const Condition& entry, const Instance& scope) {
  return resolve(op, entry, scope, [](const Variable&) { return false; });
}

}  // namespace tenon
