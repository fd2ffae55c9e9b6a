// Learns from conditions, and keeps each term's range up to date.
#include "contracts/facts.h"

namespace tenon {

void Facts::grow() {
  while (linears_.size() < terms_.nodes().size()) linears_.push_back(linearize(static_cast<Term>(linears_.size())));
  known_.resize(linears_.size());
  bounds_.resize(linears_.size());
}

void Facts::rewind(std::pair<size_t, size_t> mark) {
  for (; rangeTrail_.size() > mark.first; rangeTrail_.pop_back())
    known_[rangeTrail_.back().first] = rangeTrail_.back().second;
  for (; boundTrail_.size() > mark.second; boundTrail_.pop_back()) bounds_[boundTrail_.back()].pop_back();
  ++epoch_;
}

void Facts::record(Term term, const Range& range) {
  const Range narrowed = meet(known_[term].range, range).value_or(known_[term].range);
  if (narrowed != known_[term].range || known_[term].epoch == 0) rangeTrail_.emplace_back(term, known_[term]);
  known_[term] = {narrowed, epoch_};
}

void Facts::narrow(Term term, const Range& range) {
  const Range before = this->range(term);
  record(term, range);
  if (known_[term].range != before) known_[term].epoch = ++epoch_;
}

Range Facts::refresh(Term term, int depth) {
  constexpr int kFirstTimeDepth = -64;
  if (static_cast<size_t>(term) >= known_.size()) grow();
  const TermNode& node = terms_[term];
  if (node.op == TermOp::Constant) return Range::exactly(node.value);
  const Known& known = known_[term];
  const bool isStale = known.epoch == 0 ? depth > kFirstTimeDepth : known.epoch != epoch_ && depth > 0;
  if (node.op != TermOp::Symbol && isStale) record(term, compute(node, depth - 1));
  return known_[term].range;
}

Range Facts::compute(const TermNode& node, int depth) {
  const Range a = refresh(node.a, depth);
  if (node.op == TermOp::Select) {
    if (const std::optional<int64_t> taken = a.constant()) return refresh(*taken != 0 ? node.b : node.c, depth);
    return join(refresh(node.b, depth), refresh(node.c, depth));
  }
  const Range result = transfer(node.op, a, arityOf(node.op) > 1 ? refresh(node.b, depth) : a);
  const bool compares = node.op == TermOp::Less || node.op == TermOp::LessEqual || node.op == TermOp::Equal;
  if (result.constant() || (!compares && node.op != TermOp::Fits)) return result;
  if (node.op == TermOp::Fits) return transfer(node.op, tightRange(node.a), a);
  // Each bound is a search of its own, so nested comparisons must not start further ones.
  const std::optional<Linear> gap = isSearching_ ? std::nullopt : difference(node.a, node.b);
  return gap ? transfer(node.op, tightRangeOf(*gap), Range::exactly(0)) : result;
}

Range Facts::tightRange(Term term) {
  const Range plain = range(term);
  if (!plain.constant() && !isSearching_) record(term, tightRangeOf(linears_[term]));
  return plain.constant() ? plain : known_[term].range;
}

std::optional<bool> Facts::decide(Term condition) {
  const std::optional<int64_t> value = range(condition).constant();
  return value ? std::optional(*value != 0) : std::nullopt;
}

// a + gap <= b
void Facts::assumeLess(Term a, Term b, int64_t gap) {
  narrow(a, Range::between(-kInfinity, range(b).hi - gap));
  narrow(b, Range::between(range(a).lo + gap, kInfinity));
  std::optional<Linear> room = difference(b, a);
  if (!room || room->parts.empty()) return;
  room->constant -= gap;
  tighten(*room);
  const auto [newest, coefficient] = room->parts.back();
  if (room->parts.size() == 1) {
    narrow(newest, coefficient > 0 ? Range::between(-floorDiv(room->constant, coefficient), kInfinity)
                                   : Range::between(-kInfinity, floorDiv(room->constant, -coefficient)));
    return;
  }
  bounds_[newest].push_back(std::move(*room));
  boundTrail_.push_back(newest);
  ++epoch_;
}

void Facts::assumeEqual(Term a, Term b) {
  for (const auto& [term, other] : {std::pair{a, b}, std::pair{b, a}}) {
    narrow(term, range(other));
    assumeLess(term, other, 0);
    const TermNode& node = terms_[term];
    const std::optional<int64_t> residue = range(other).constant();
    if (node.op == TermOp::Mod && residue && range(node.b).lo > 0) {
      narrow(node.a, Range::congruent(range(node.b).divisor(), *residue));
    }
  }
}

void Facts::assume(Term condition, bool truth) {
  for (std::vector<std::pair<Term, bool>> pending{{condition, truth}}; !pending.empty();) {
    const auto [term, holds] = pending.back();
    pending.pop_back();
    if (decide(term)) continue;
    const TermNode& node = terms_[term];
    if (node.op == TermOp::Not) {
      pending.emplace_back(node.a, !holds);
    } else if (node.op == (holds ? TermOp::And : TermOp::Or)) {
      pending.emplace_back(node.b, holds);
      pending.emplace_back(node.a, holds);
    } else if (node.op == TermOp::And || node.op == TermOp::Or) {
      if (decide(node.a) == !holds) pending.emplace_back(node.b, holds);
      if (decide(node.b) == !holds) pending.emplace_back(node.a, holds);
    } else if (node.op == TermOp::Less || node.op == TermOp::LessEqual) {
      assumeLess(holds ? node.a : node.b, holds ? node.b : node.a, (node.op == TermOp::Less) == holds ? 1 : 0);
    } else if (node.op == TermOp::Equal && holds) {
      assumeEqual(node.a, node.b);
    } else if (node.op == TermOp::Equal) {
      if (range(node.a).lo >= range(node.b).hi) assumeLess(node.b, node.a, 1);
      if (range(node.a).hi <= range(node.b).lo) assumeLess(node.a, node.b, 1);
    } else if (node.op == TermOp::Fits && holds) {
      narrow(node.a, Range::ofBits(64));
    }
    narrow(term, Range::exactly(holds ? 1 : 0));
  }
}

}  // namespace tenon
