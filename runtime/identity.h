// Which compiler this is.
#pragma once

#include <string_view>

namespace tenon {

// A hash of Tenon's code from the parser to NVRTC's options, as it was built. The embedded library is no part of it.
std::string_view compilerIdentity();

}  // namespace tenon
