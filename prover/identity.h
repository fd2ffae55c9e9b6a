// Which prover this is.
#pragma once

#include <string_view>

namespace tenon {

// A hash of the code that proofs rest on, as it was built. The embedded library is no part of it.
std::string_view proverIdentity();

}  // namespace tenon
