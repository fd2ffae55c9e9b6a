// What a release's built-in products had, and today's lack. Route files that `tenon tune` wrote for that release name
// it.
#pragma once

#include <span>
#include <string>

#include "contracts/contract.h"

namespace tenon {

bool isRetiredSource(std::string_view name);

// The kernel among a route's steps that is gone, or has lost one of these tuning values; empty if there is none.
std::string findRetiredKernel(std::span<const std::string> steps, const Values& tuning);

}  // namespace tenon
