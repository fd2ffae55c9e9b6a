// Draws requests from the boundaries of an op's contracts, `when`s and `admits`.
#pragma once

#include <deque>
#include <random>

#include "prover/routes/routing.h"

namespace tenon {

// A request that the command line can state.
struct Sample {
  Counterexample request;
  bool isAdmitted = false;  // by `admits`; without any, by some route
};

// The same op, types, architecture and seed give the same samples.
class Sampler {
 public:
  // Only the choices of types that agree with `types` are drawn.
  Sampler(const Op& op, const TypeNames& types, Device device, uint64_t seed);

  // The smallest request that takes the route, for the first types that have one.
  std::optional<Sample> aimAt(const Route& route);
  // The architectures on which some request takes the route.
  std::vector<int> architecturesOf(const Route& route);

  // A request beside a bound or at a residue of some predicate or grid. Where that leaves them free, its dimensions
  // have a product near or below `size`. None if no request lies on the boundary that was drawn.
  std::optional<Sample> draw(int64_t size);
  // A request of about that size away from the boundaries: as far as a route allows, no dimension is below 2, and a
  // format's rows have several blocks. Boundaries are often empty or one block long, where a wrong index cannot show.
  std::optional<Sample> drawOrdinary(int64_t size);

 private:
  // The standard's distributions differ between libraries.
  int64_t below(size_t count) { return static_cast<int64_t>(random_() % count); }
  Term drawBoundary(Requests& requests, std::span<const Term> roots);
  void wishSizes(Requests& requests, int64_t size, std::vector<Term>& wishes);
  void wishPlacements(Requests& requests, std::vector<Term>& wishes);
  std::optional<TypeNames> drawTypes(const Op& op, const Signature& signature, const TypeNames& given);
  std::optional<Sample> solve(TypedOp& typed, Term condition, std::vector<Term> wishes) const;

  std::deque<TypedOp> choices_;
  int arch_;
  std::mt19937_64 random_;
};

}  // namespace tenon
