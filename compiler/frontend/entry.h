// What can be launched: a kernel, or a motif inside a kernel that runs it as one warp.
#pragma once

#include "compiler/frontend/program.h"

namespace tenon {

// The operand that receives lane 0's value of a motif that runs alone.
inline constexpr std::string_view kResultName = "result";

// Checks what does not depend on the instance. A motif's constant parameters have no listed values, so they count as
// tunings with the values in `constants`.
Signature signatureOf(const Program& program, const ast::Function& entry, const Values& constants = {});

// The type parameters of a function, with their sets written out.
std::vector<TypeParameter> typeParametersOf(const Program& program, const ast::Function& function);

// The built-in that a predicate of a `where` calls, if that is no condition on the request: "distinct", "sorted",
// "in_place" or "fits_shared". Empty for any other predicate.
std::string_view clauseOf(const Program& program, const Expr& predicate);

// The `view<E>` of `view<E>[N, K]`; null for any other type.
const Expr* viewHeadOf(const Expr& type);

}  // namespace tenon
