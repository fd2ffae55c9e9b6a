// What `from` means in a route file: another file's routes and conditions, under other names.
#pragma once

#include "dispatcher/routes.h"

namespace tenon {

// Adds what `inherited` asks, once for each renaming.
void inherit(Condition& condition, const Condition& inherited, std::span<const Renaming> renamings);

// The route's steps, once for each renaming. It is wanted where it was, and `when` holds too.
Route inherit(const Route& route, Condition when, std::span<const Renaming> renamings);

// `expr` in the route's names.
Expr renamed(Expr expr, const Renaming& renaming);

}  // namespace tenon
