// Decides whether conditions on terms can hold together. The only interface to Z3.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "contracts/term.h"

namespace tenon {

enum class Answer : uint8_t { Impossible, Possible, Unknown };

// The value of each symbol that the conditions read, by its number.
using Model = std::map<int64_t, int64_t>;

// Terms are mathematical here: nothing overflows, `Fits` bounds its operand, and a symbol is any integer until a
// condition bounds it. An answer depends only on the conditions' structure, since Z3 runs in a fresh context under a
// limit of steps, not of time. Answers are kept in the ProofCache. Any thread may call these.
Answer check(const Terms& terms, std::span<const Term> conditions);

// A model of the conditions; none unless they are Possible. It meets each of `wishes` that those before it allow, and
// then has each of `smallest` in turn as near to 0 as it can be.
std::optional<Model> findModel(const Terms& terms, std::span<const Term> conditions, std::span<const Term> wishes = {},
                               std::span<const Term> smallest = {});

std::string_view solverVersion();

// True exactly where `condition` is defined and true, which is how the dispatcher and the simulator read a predicate.
Term definedAndTrue(Terms& terms, Term condition);

}  // namespace tenon
