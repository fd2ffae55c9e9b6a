// What a release's built-in products had, and today's lack. Route files that `tenon tune` wrote for that release name
// it.
#pragma once

#include <span>
#include <string>

#include "dispatcher/routes.h"

namespace tenon {

bool isRetiredSource(const Sources& sources, const Located& source);

// The built-in kernel among a route's steps that is gone, or has lost one of these tuning values; empty if there is
// none. A kernel that the user's `files` declare is theirs, whatever its name.
std::string findRetiredKernel(Sources& sources, std::span<const Located> files, std::span<const std::string> steps,
                              const Values& tuning);

}  // namespace tenon
