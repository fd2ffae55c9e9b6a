// Most predicates bound one number or ask for its low bits to be zero, and become a row of a table. What they and the
// others need computed becomes straight-line code.
#include "dispatcher/check.h"

#include <algorithm>
#include <bit>

namespace tenon {
namespace {

bool isPowerOfTwo(std::optional<int64_t> value) {
  return value > 0 && std::has_single_bit(static_cast<uint64_t>(*value));
}

}  // namespace

Check::Check(Contract contract, const Op& op, Values constants, std::span<const Term> results)
    : contract_(std::move(contract)), constants_(std::move(constants)), results_(results.begin(), results.end()) {
  for (const std::string& spelling : contract_.symbols) {
    if (const std::optional<int> slot = op.slotOf(spelling)) slots_[spelling] = *slot;
  }
  firstWord_ = static_cast<int>(op.interface().parameters.size()) * kSlotsPerArgument;
  compile();
}

void Check::compile() {
  // The same terms again, with the constants folded in and each symbol numbered by its slot.
  Terms terms;
  std::vector<Term> symbols;
  for (const std::string& spelling : contract_.symbols) {
    const auto slot = slots_.find(spelling);
    symbols.push_back(constants_.contains(spelling) ? terms.constant(constants_.at(spelling))
                                                    : terms.symbol(slot != slots_.end() ? slot->second : 0));
  }
  const std::vector<Term> copies = terms.importAll(contract_.terms.nodes(), symbols);

  std::map<Term, Bound> bounds;
  std::vector<Term> pending;
  for (const Clause& clause : contract_.clauses) pending.push_back(copies[clause.holds]);
  for (std::vector<bool> seen(terms.nodes().size()); !pending.empty();) {
    const Term term = pending.back();
    pending.pop_back();
    if (seen[term] || terms.constantOf(term) == 1) continue;
    seen[term] = true;
    const TermNode& node = terms[term];
    if (node.op == TermOp::And) {
      pending.insert(pending.end(), {node.a, node.b});
    } else if (node.op == TermOp::LessEqual && terms.constantOf(node.a)) {
      bounds[node.b].lo = std::max(bounds[node.b].lo, terms[node.a].value);
    } else if (node.op == TermOp::LessEqual && terms.constantOf(node.b)) {
      bounds[node.a].hi = std::min(bounds[node.a].hi, terms[node.b].value);
    } else if (node.op == TermOp::Equal && terms.constantOf(node.b) == 0 && terms[node.a].op == TermOp::Mod &&
               isPowerOfTwo(terms.constantOf(terms[node.a].b))) {
      bounds[terms[node.a].a].mask |= terms[terms[node.a].b].value - 1;
    } else {
      bounds[term].lo = 1;
    }
  }

  std::vector<Term> roots;
  for (const Term result : results_) roots.push_back(copies[result]);
  for (const auto& [term, bound] : bounds) roots.push_back(term);
  const std::vector<int> words = generate(terms, roots);
  for (const Term result : results_) resultWords_.push_back(words[copies[result]]);
  for (const auto& [term, bound] : bounds) {
    bounds_.push_back({words[term], bound.lo, bound.hi, bound.mask});
    if (isAlignment(terms[term]) && (bound.lo != INT64_MIN || bound.hi != INT64_MAX)) needsExactAlignment_ = true;
  }
}

bool Check::isAlignment(const TermNode& node) {
  return node.op == TermOp::Symbol && node.value % kSlotsPerArgument == kAlignmentSlot;
}

std::vector<int> Check::generate(const Terms& terms, std::span<const Term> roots) {
  const std::vector<bool> needed = terms.neededBy(roots);
  std::vector<int> words(needed.size());
  for (Term term = 0; term < std::ssize(needed); ++term) {
    if (terms[term].op == TermOp::Symbol) words[term] = static_cast<int>(terms[term].value);
    if (!needed[term] || terms[term].op != TermOp::Constant) continue;
    words[term] = firstWord_ + static_cast<int>(literals_.size());
    literals_.push_back(terms[term].value);
  }
  for (Term term = 0; term < std::ssize(needed); ++term) {
    const TermNode& node = terms[term];
    const int arity = arityOf(node.op);
    if (!needed[term] || arity == 0) continue;
    words[term] = firstWord_ + static_cast<int>(literals_.size() + code_.size());
    const auto word = [&](int index, Term operand) {
      return static_cast<uint16_t>(words[index < arity ? operand : node.a]);
    };
    code_.push_back({node.op, word(0, node.a), word(1, node.b), word(2, node.c)});
    const bool readsLowBits = node.op == TermOp::Mod && isPowerOfTwo(terms.constantOf(node.b));
    const bool readsAlignment = isAlignment(terms[node.a]) || (arity > 1 && isAlignment(terms[node.b])) ||
                                (arity > 2 && isAlignment(terms[node.c]));
    if (readsAlignment && !readsLowBits) needsExactAlignment_ = true;
  }
  isTooLarge_ = firstWord_ + literals_.size() + code_.size() > Frame::kWords;
  return words;
}

bool Check::holds(Frame& frame, std::span<int64_t> results) const {
  if (isTooLarge_) return holdsSlowly(frame, results);
  if (needsExactAlignment_) frame.completeAlignments();
  int64_t* words = frame.words();
  int64_t* next = std::ranges::copy(literals_, words + firstWord_).out;
  for (const Instruction& each : code_) {
    // Whether an undefined term matters depends on `&&`, `||` and `?:` above it.
    if (!apply(each.op, words[each.a], words[each.b], words[each.c], *next++)) return holdsSlowly(frame, results);
  }
  for (const Bound& bound : bounds_) {
    const int64_t value = words[bound.word];
    if (value < bound.lo || value > bound.hi || (value & bound.mask) != 0) return false;
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = words[resultWords_[i]];
  return true;
}

Lookup Check::lookupIn(Frame& frame) const {
  if (needsExactAlignment_) frame.completeAlignments();
  return [this, &frame](const std::string& spelling) {
    return constants_.contains(spelling) ? constants_.at(spelling) : frame.words()[slots_.at(spelling)];
  };
}

bool Check::holdsSlowly(Frame& frame, std::span<int64_t> results) const {
  const std::vector<std::optional<int64_t>> values = contract_.evaluate(lookupIn(frame));
  for (size_t i = 0; i < results.size(); ++i) results[i] = values[results_[i]].value_or(0);
  return std::ranges::all_of(contract_.clauses, [&](const Clause& clause) { return values[clause.holds] == 1; });
}

std::vector<Failure> Check::explain(Frame& frame) const { return contract_.explain(lookupIn(frame)); }

std::vector<Failure> Check::explain(const Values& known) const {
  return contract_.explain([&](const std::string& spelling) -> std::optional<int64_t> {
    for (const Values* values : {&constants_, &known}) {
      if (values->contains(spelling)) return values->at(spelling);
    }
    return std::nullopt;
  });
}

}  // namespace tenon
