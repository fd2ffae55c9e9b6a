// Decides whether conditions on terms can hold together. The only interface to Z3.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "contracts/defined.h"

namespace tenon {

enum class Answer : uint8_t { Impossible, Possible, Unknown };

// The value of each symbol that the conditions read, by its number.
using Model = std::map<int64_t, int64_t>;

// Terms are mathematical here: nothing overflows, `Fits` bounds its operand, and a symbol is any integer until a
// condition bounds it. An answer depends only on the conditions' structure, since Z3 runs in a fresh context under a
// limit of steps, not of time. Answers are kept in the ProofCache. Any thread may call these.
Answer check(const Terms& terms, std::span<const Term> conditions);

inline constexpr size_t kMostClaims = 64;
// For each of up to kMostClaims claims, whether it is proved to follow from the conditions. Where many do not, this is
// far quicker than a `check` of each.
std::vector<bool> selectImplied(Terms& terms, std::span<const Term> conditions, std::span<const Term> claims);

// A model of the conditions; none unless they are Possible. It meets each of `wishes` that those before it allow, and
// then has each of `smallest` in turn as near to 0 as it can be.
std::optional<Model> findModel(const Terms& terms, std::span<const Term> conditions, std::span<const Term> wishes = {},
                               std::span<const Term> smallest = {});

std::string_view solverVersion();

}  // namespace tenon
