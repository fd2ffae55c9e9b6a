// Questions about requests whose conditions multiply or divide by so many variables that the solver would get lost.
// The grids and the scratch of a dozen routes are enough for that.
#pragma once

#include "prover/routes/requests.h"

namespace tenon {

bool isNonlinear(const Terms& terms, std::span<const Term> roots);

// Whether the conditions contradict each other whatever their nonlinear comparisons give, apart from those that the
// ranges of their operands decide.
bool contradictLinearly(Terms terms, std::span<const Term> conditions);

// The smallest sizes that meet the conditions in that same view of them; empty if none are found.
std::vector<int64_t> findLooseSizes(Terms terms, std::span<const Term> conditions, std::span<const Term> dimensions);

// The roots, with each nonlinear comparison replaced by its value at the point.
std::vector<Term> linearizeAt(Requests& requests, const Point& point, std::span<const Term> roots);

// Tries dense requests of common sizes. It gives the first that meets the conditions, or the smallest that it comes by.
// With `hints`, one for each dimension, most sizes of a guess are those.
enum class Wanted : uint8_t { Any, Smallest };
std::optional<Point> guessRequest(const Requests& requests, std::span<const Term> conditions, Wanted wanted,
                                  std::span<const int64_t> hints = {});

}  // namespace tenon
