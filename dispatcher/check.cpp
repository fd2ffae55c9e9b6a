// Most predicates bound one number or ask for its low bits to be zero, and become a row of a table. What they and the
// others need computed becomes straight-line code.
#include "dispatcher/check.h"

#include <algorithm>
#include <bit>
#include <bitset>

#include "dispatcher/plan.h"

namespace tenon {
namespace {

bool isPowerOfTwo(std::optional<int64_t> value) {
  return value > 0 && std::has_single_bit(static_cast<uint64_t>(*value));
}

}  // namespace

Check::Check(const Contract& contract, const Op& op, const Values& constants, std::span<const Term> results) {
  std::map<std::string, Term> bound;
  for (const auto& [name, value] : constants) bound[name] = contract_.terms.constant(value);
  const std::vector<Term> copies = append(contract_, contract, bound, {results.begin(), results.end()});
  for (const Term result : results) results_.push_back(copies[result]);
  for (const std::string& spelling : contract_.symbols) {
    if (const std::optional<int> slot = op.slotOf(spelling)) slots_[spelling] = *slot;
  }
  firstWord_ = static_cast<int>(op.interface().parameters.size()) * kSlotsPerArgument;
  compile();
}

void Check::compile() {
  // The same terms again, with each symbol numbered by its slot.
  Terms terms;
  std::vector<Term> symbols;
  for (const std::string& spelling : contract_.symbols) {
    const auto slot = slots_.find(spelling);
    symbols.push_back(terms.symbol(slot != slots_.end() ? slot->second : 0));
  }
  const std::vector<Term> copies = terms.importAll(contract_.terms.nodes(), symbols);

  std::map<Term, Bound> bounds;
  std::vector<Term> pending;
  pending.reserve(contract_.clauses.size());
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
  roots.reserve(results_.size() + bounds.size());
  for (const Term result : results_) roots.push_back(copies[result]);
  for (const auto& [term, bound] : bounds) roots.push_back(term);
  const std::vector<int> words = generate(terms, roots);
  for (const Term result : results_) resultWords_.push_back(words[copies[result]]);
  for (const auto& [term, bound] : bounds) {
    (words[term] < firstWord_ ? direct_ : computed_).push_back({words[term], bound.lo, bound.hi, bound.mask});
    if (isAlignment(terms[term]) && (bound.lo != INT64_MIN || bound.hi != INT64_MAX)) needsExactAlignment_ = true;
  }
  std::ranges::sort(direct_, std::greater(), &Bound::mask);
  std::ranges::sort(computed_, {}, &Bound::word);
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

bool Check::holdsComputed(Frame& frame, std::span<int64_t> results) const {
  if (isTooLarge_) return holdsSlowly(frame, results);
  int64_t* words = frame.words();
  int64_t* next = words + firstWord_;
  if (!literals_.empty()) next = std::ranges::copy(literals_, next).out;
  auto bound = computed_.begin();
  // The compiler must otherwise load these again after each store to a word.
  const auto lastBound = computed_.end();
  const auto end = code_.end();
  for (auto each = code_.begin();; ++each) {
    for (; bound != lastBound && words + bound->word < next; ++bound) {
      if (!bound->admits(words[bound->word])) return false;
    }
    if (each == end) break;
    if (!apply(each->op, words[each->a], words[each->b], words[each->c], *next++)) [[unlikely]]
      return holdsDespiteUndefined(words, results);
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = words[resultWords_[i]];
  return true;
}

void Check::readLastResults(Frame& frame, std::span<int64_t> results) const {
  if (isTooLarge_) [[unlikely]] {
    std::vector<int64_t> all(results_.size());
    holdsSlowly(frame, all);
    std::ranges::copy(std::span(all).last(results.size()), results.begin());
    return;
  }
  const std::span<const int> words = std::span(resultWords_).last(results.size());
  for (size_t i = 0; i < results.size(); ++i) results[i] = frame.words()[words[i]];
}

// Whether an undefined term matters depends on the `&&`, `||`, `?:` and `fits` above it.
bool Check::holdsDespiteUndefined(int64_t* words, std::span<int64_t> results) const {
  std::bitset<Frame::kWords> undefined;
  size_t next = firstWord_ + literals_.size();
  for (const auto& [op, a, b, c] : code_) {
    const auto take = [&](int word) {
      words[next] = words[word];
      undefined[next] = undefined[a] || undefined[word];
    };
    if (op == TermOp::Fits) {
      words[next] = undefined[a] ? 0 : 1;
    } else if (op == TermOp::And || op == TermOp::Or) {
      take((words[a] != 0) == (op == TermOp::And) ? b : a);
    } else if (op == TermOp::Select) {
      take(words[a] != 0 ? b : c);
    } else {
      words[next] = 0;
      undefined[next] = undefined[a] || undefined[b] || !apply(op, words[a], words[b], 0, words[next]);
    }
    ++next;
  }
  for (size_t i = 0; i < results.size(); ++i) results[i] = words[resultWords_[i]];
  return std::ranges::all_of(
      computed_, [&](const Bound& bound) { return !undefined[bound.word] && bound.admits(words[bound.word]); });
}

Lookup Check::lookupIn(Frame& frame) const {
  if (needsExactAlignment_) frame.completeAlignments();
  return [this, &frame](const std::string& spelling) { return frame.words()[slots_.at(spelling)]; };
}

bool Check::holdsSlowly(Frame& frame, std::span<int64_t> results) const {
  const std::vector<std::optional<int64_t>> values = contract_.evaluate(lookupIn(frame));
  for (size_t i = 0; i < results.size(); ++i) results[i] = values[results_[i]].value_or(0);
  return std::ranges::all_of(contract_.clauses, [&](const Clause& clause) { return values[clause.holds] == 1; });
}

std::vector<Failure> Check::explain(Frame& frame) const { return contract_.explain(lookupIn(frame)); }

std::vector<Failure> Check::explain(const Values& known) const {
  return contract_.explain([&](const std::string& spelling) {
    return known.contains(spelling) ? std::optional(known.at(spelling)) : std::nullopt;
  });
}

}  // namespace tenon
