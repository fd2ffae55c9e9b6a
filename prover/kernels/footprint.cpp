// Rolls unrolled accesses up again: their constants become digits, and the tests that move with them stay.
#include "prover/kernels/footprint.h"

#include <numeric>
#include <set>

namespace tenon::prover {
namespace {

constexpr int64_t kMostNumber = 1 << 24;
constexpr int kMostSteps = 256;
// Alone, a case is often settled without the solver. But many cases make more queries than they are worth.
constexpr size_t kMostCases = 3;

// The sum of factor * term.
using Base = std::map<Term, int64_t>;

struct Shifted {
  Base base = {};
  int64_t shift = 0;

  auto operator<=>(const Shifted&) const = default;
};

// Adds factor * term.
void accumulate(const Terms& terms, Term term, int64_t factor, Shifted& into) {
  const auto small = [&](Term each) {
    const std::optional<int64_t> value = terms.constantOf(each);
    return value > -kMostNumber && value < kMostNumber ? value : std::nullopt;
  };
  std::vector<std::pair<Term, int64_t>> pending{{term, factor}};
  for (int steps = 0; !pending.empty(); ++steps) {
    const auto [part, times] = pending.back();
    pending.pop_back();
    const TermNode& node = terms[part];
    const bool opens = steps < kMostSteps && std::abs(times) < kMostNumber;
    if (opens && small(part)) {
      into.shift += times * node.value;
    } else if (opens && (node.op == TermOp::Add || node.op == TermOp::Sub)) {
      pending.insert(pending.end(), {{node.a, times}, {node.b, node.op == TermOp::Add ? times : -times}});
    } else if (opens && node.op == TermOp::Mul && (small(node.a) || small(node.b))) {
      pending.push_back(small(node.a) ? std::pair(node.b, times * *small(node.a))
                                      : std::pair(node.a, times * *small(node.b)));
    } else {
      into.base[part] += times;
    }
  }
}

// One access, without the bases of its indices.
struct Member {
  std::vector<int64_t> shifts = {};
  std::set<Shifted> tests = {};  // each is at least 0 where it runs
};

std::set<Shifted> testsOf(const Terms& terms, Term guard) {
  std::set<Shifted> tests;
  std::set<Term> seen;
  for (std::vector<Term> pending{guard}; !pending.empty();) {
    const Term term = pending.back();
    pending.pop_back();
    const TermNode& node = terms[term];
    if (!seen.insert(term).second) continue;
    if (node.op == TermOp::And) {
      pending.insert(pending.end(), {node.a, node.b});
    } else if (node.op == TermOp::Less || node.op == TermOp::LessEqual) {
      Shifted gap{.shift = node.op == TermOp::Less ? -1 : 0};
      accumulate(terms, node.b, 1, gap);
      accumulate(terms, node.a, -1, gap);
      tests.insert(std::move(gap));
    } else {
      tests.insert({{{term, 1}}, -1});
    }
  }
  return tests;
}

class Roller {
 public:
  Roller(Logic& logic, const std::function<Term(Term)>& as) : logic_(logic), as_(as) {}

  Term roll(const std::vector<Base>& bases, const std::vector<int64_t>& lengths, const std::vector<Member>& members,
            std::span<const Term> cell) {
    std::vector<Term> shifts;
    Term result = logic_.yes();
    for (size_t axis = 0; axis < cell.size(); ++axis) {
      std::set<int64_t> values;
      for (const Member& member : members) values.insert(member.shifts[axis]);
      const Term first = logic_.plus(termOf(bases[axis]), shifts.emplace_back(anyOf({values.begin(), values.end()})));
      result = logic_.all({result, logic_.equal(cell[axis], logic_.plus(first, digit(lengths[axis])))});
    }
    for (const Shifted& test : members.front().tests) {
      if (const std::optional<Term> shift = shiftOf(test, members, shifts))
        result = logic_.all({result, logic_.atMost(logic_.no(), logic_.plus(termOf(test.base), *shift))});
    }
    return result;
  }

 private:
  Term termOf(const Base& base) {
    Term sum = logic_.no();
    for (const auto& [term, factor] : base) sum = logic_.plus(sum, logic_.times(logic_.number(factor), as_(term)));
    return sum;
  }

  Term digit(int64_t radix) {
    return radix == 1 ? logic_.no() : logic_.fresh(SymbolInfo::Kind::Helper, Range::between(0, radix - 1));
  }

  // A term that can take each of these rising values, and no other if they are equal runs of equal steps.
  Term anyOf(const std::vector<int64_t>& values) {
    if (values.size() == 1) return logic_.number(values.front());
    const int64_t step = values[1] - values[0];
    size_t run = 2;
    while (run < values.size() && values[run] - values[run - 1] == step) ++run;
    std::vector<int64_t> starts;
    bool isRegular = true;
    int64_t divisor = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (i % run == 0) starts.push_back(values[i]);
      isRegular = isRegular && (i % run == 0 || values[i] - values[i - 1] == step);
      divisor = std::gcd(divisor, values[i] - values.front());
    }
    if (!isRegular) starts = {values.front()};
    const Term own = digit(isRegular ? static_cast<int64_t>(run) : (values.back() - values.front()) / divisor + 1);
    return logic_.plus(logic_.times(logic_.number(isRegular ? step : divisor), own), anyOf(starts));
  }

  // The test's constant, if each member has the test with the same one, or with one that follows an index.
  std::optional<Term> shiftOf(const Shifted& test, const std::vector<Member>& members, std::span<const Term> shifts) {
    for (const int64_t sign : {0, -1, 1}) {
      for (size_t axis = 0; axis < shifts.size(); ++axis) {
        const int64_t fixed = test.shift - sign * members.front().shifts[axis];
        const auto has = [&](const Member& each) {
          return each.tests.contains({test.base, fixed + sign * each.shifts[axis]});
        };
        if (llvm::all_of(members, has))
          return logic_.plus(logic_.number(fixed), logic_.times(logic_.number(sign), shifts[axis]));
      }
    }
    return std::nullopt;
  }

  Logic& logic_;
  const std::function<Term(Term)>& as_;
};

}  // namespace

std::vector<Term> footprintOf(KernelModel& model, std::span<const Touch* const> accesses,
                              const std::function<Term(Term)>& as, std::span<const Term> cell) {
  Logic& logic = model.logic();
  std::map<std::pair<std::vector<Base>, std::vector<int64_t>>, std::vector<Member>> families;
  for (const Touch* access : accesses) {
    std::vector<Base> bases;
    std::vector<int64_t> lengths;
    Member member{.tests = testsOf(logic.terms, model.guardOf(access->op))};
    for (const Term index : access->indices) {
      Shifted parts;
      accumulate(logic.terms, index, 1, parts);
      lengths.push_back(access->lengthOn(bases.size()));
      bases.push_back(std::move(parts.base));
      member.shifts.push_back(parts.shift);
    }
    families[{std::move(bases), std::move(lengths)}].push_back(std::move(member));
  }
  std::vector<Term> cases;
  for (const auto& [key, members] : families) {
    const Term rolled = Roller(logic, as).roll(key.first, key.second, members, cell);
    if (cases.empty() || families.size() <= kMostCases) cases.push_back(logic.no());
    cases.back() = logic.any({cases.back(), rolled});
  }
  return cases;
}

}  // namespace tenon::prover
