// How a format lies in memory, from its declaration alone: the dispatcher needs that before any kernel is elaborated.
#pragma once

#include "compiler/frontend/program.h"

namespace tenon {

// `type` is a format of the program. Throws if a plane's size is no constant, or out of range.
Storage storageOfFormat(const Program& program, const std::string& type);

}  // namespace tenon
