// Explains a contract's failures, and states the launch limits as clauses.
#include "contracts/contract.h"

namespace tenon {
namespace {

struct PartialValues {
  std::vector<std::optional<int64_t>> values;
  std::vector<bool> isOpen;  // whether a term has no value because its evaluation reads an unknown symbol
};

// `evaluateAll` takes an unknown value for an undefined one, and so answers that it does not fit.
PartialValues evaluatePartly(const Contract& contract, const Lookup& lookup) {
  std::vector<std::optional<int64_t>> inputs;
  inputs.reserve(contract.symbols.size());
  for (const std::string& name : contract.symbols) inputs.push_back(name.empty() ? std::nullopt : lookup(name));
  std::vector<std::optional<int64_t>> values = evaluateAll(contract.terms.nodes(), inputs);
  std::vector<bool> isOpen(values.size());
  const auto readsUnknown = [&](Term term) -> bool {
    const TermNode& node = contract.terms[term];
    if (arityOf(node.op) == 0) return !values[term];
    const std::optional<int64_t> first = values[node.a];
    if (!first || arityOf(node.op) == 1) return isOpen[node.a];
    if (node.op == TermOp::Select) return isOpen[*first != 0 ? node.b : node.c];
    const bool skipsSecond = node.op == (*first != 0 ? TermOp::Or : TermOp::And);
    return !skipsSecond && isOpen[node.b];
  };
  for (Term term = 0; term < std::ssize(values); ++term) {
    isOpen[term] = readsUnknown(term);
    if (isOpen[term]) values[term].reset();
  }
  return {std::move(values), std::move(isOpen)};
}

}  // namespace

std::string Failure::describeValues() const {
  return join(values, ", ", [](const auto& entry) {
    return std::visit([&](const auto& value) { return concat(entry.first, " = ", value); }, entry.second);
  });
}

Term Contract::symbol(const std::string& spelling) {
  auto found = std::ranges::find(symbols, spelling);
  if (found == symbols.end()) found = symbols.insert(found, spelling);
  return terms.symbol(found - symbols.begin());
}

void Contract::add(const Predicate& predicate, const std::string& owner) {
  Clause clause{{predicate.text, predicate.location, owner}};
  std::vector<Term> arguments;
  for (const Variable& variable : predicate.variables) {
    arguments.push_back(symbol(variable.spelling()));
    clause.values.emplace_back(variable.spelling(), arguments.back());
  }
  for (const auto& [name, value] : predicate.constants) clause.values.emplace_back(name, terms.constant(value));
  clause.holds = terms.import(predicate.formula, arguments);
  clauses.push_back(std::move(clause));
}

std::vector<std::optional<int64_t>> Contract::evaluate(const Lookup& lookup) const {
  return evaluatePartly(*this, lookup).values;
}

std::vector<Failure> Contract::explain(const Lookup& lookup) const {
  const auto [values, isOpen] = evaluatePartly(*this, lookup);
  std::vector<Failure> failures;
  for (const Clause& clause : clauses) {
    if (values[clause.holds] == 1 || isOpen[clause.holds]) continue;
    Failure& failure = failures.emplace_back(Failure{clause.predicate});
    for (const auto& [name, term] : clause.values) {
      if (values[term]) failure.values.emplace_back(name, *values[term]);
    }
  }
  return failures;
}

void KernelContract::limitLaunch(const Stated& launch, Term threads) {
  const auto limit = [&](const std::string& name, Term value, int64_t least, int64_t most) {
    Clause clause{launch, 0, {{name, value}}};
    clause.predicate.text = concat("range(", name, ", ", least, ", ", most, ")");
    clause.predicate.rule = Rule::LaunchLimit;
    clause.holds = terms.make(TermOp::And, terms.make(TermOp::LessEqual, terms.constant(least), value),
                              terms.make(TermOp::LessEqual, value, terms.constant(most)));
    clauses.push_back(std::move(clause));
  };
  limit("grid.x", grid[0], 0, INT32_MAX);
  limit("grid.y", grid[1], 0, INT32_MAX);
  limit("grid.z", grid[2], 0, INT32_MAX);
  limit("threads", threads, 1, kMaxThreads);
}

void KernelContract::limitCluster(const Stated& launch, int64_t blocks) {
  if (blocks == 1) return;
  const auto limit = [&](const std::string& text, Term holds, const std::string& name, Term value) {
    Clause& clause = clauses.emplace_back(Clause{launch, holds, {{name, value}, {"cluster", terms.constant(blocks)}}});
    clause.predicate.text = text;
    clause.predicate.rule = Rule::LaunchLimit;
  };
  const Term arch = symbol("arch");
  limit("cluster == 1 || arch >= 90", terms.make(TermOp::LessEqual, terms.constant(90), arch), "arch", arch);
  const Term rest = terms.make(TermOp::Mod, grid[0], terms.constant(blocks));
  limit("multiple_of(grid.x, cluster)", terms.make(TermOp::Equal, rest, terms.constant(0)), "grid.x", grid[0]);
}

void KernelContract::limitShared(const Stated& array, Term bytes) {
  const Term arch = symbol("arch");
  const Term limit = sharedLimit(terms, arch, terms.constant(1));
  const Term before = sharedBytes_;
  sharedBytes_ = terms.make(TermOp::Add, before, bytes);
  // Only the array that crosses the limit is blamed.
  const Term holds = terms.make(TermOp::Or, terms.make(TermOp::Less, limit, before),
                                terms.make(TermOp::LessEqual, sharedBytes_, limit));
  Clause clause{array, holds, {{"shared_bytes", sharedBytes_}, {"shared_limit", limit}, {"arch", arch}}};
  clause.predicate.text = "shared_bytes <= shared_limit";
  clauses.push_back(std::move(clause));
}

// Other values can spill to memory, but all operands of a wgmma must be in registers at once.
void KernelContract::limitRegisters(const Stated& product, int64_t sums, Term threads, int64_t resident) {
  // What ptxas asks for beyond the sums, in releases 12.8 and 13.0.
  constexpr int64_t kBesideSums = 30;
  // A multiprocessor holds 64 warps in four quarters. Each has 512 registers a lane, and gives them out by eights.
  constexpr int64_t kMostWarps = 64;
  constexpr int64_t kQuarterRegisters = 512;
  constexpr int64_t kGranule = 8;
  const auto with = [&](TermOp op, Term a, int64_t b) { return terms.make(op, a, terms.constant(b)); };
  const Term blockWarps = with(TermOp::CeilDiv, threads, 32);
  const Term wanted = with(TermOp::Mul, blockWarps, std::max<int64_t>(resident, 1));
  // ptxas ignores a number of blocks that cannot be resident anyway.
  const Term warps = terms.make(TermOp::Select, with(TermOp::LessEqual, wanted, kMostWarps), wanted, blockWarps);
  const Term sharers = with(TermOp::CeilDiv, warps, 4);
  const int64_t needed = sums + kBesideSums;
  const Term fits =
      with(TermOp::LessEqual, sharers, kQuarterRegisters / ((needed + kGranule - 1) / kGranule * kGranule));
  const Term limit =
      with(TermOp::Mul, terms.make(TermOp::Div, terms.constant(kQuarterRegisters / kGranule), sharers), kGranule);
  const Term holds = terms.make(TermOp::Or, terms.make(TermOp::Not, with(TermOp::Equal, symbol("arch"), 90)), fits);
  if (terms.constantOf(holds) == 1) return;
  Clause clause{product,
                holds,
                {{"wgmma_registers", terms.constant(needed)},
                 {"register_limit", limit},
                 {"threads", threads},
                 {"resident", terms.constant(resident)}}};
  clause.predicate.text = "wgmma_registers <= register_limit";
  clause.predicate.rule = Rule::LaunchLimit;
  clauses.push_back(std::move(clause));
}

}  // namespace tenon
