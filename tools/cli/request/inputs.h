// Input files, and the values that an operand starts with.
#pragma once

#include <string>

#include "tools/data/npy.h"

namespace tenon::cli {

// `FILE.npy`, `FILE.npz:ARRAY` or `MODEL.gguf:TENSOR`.
HostTensor readInput(const std::string& source, RawPairs raw);

// A file's values in an operand's type. Floats round; an integer type must hold every value exactly.
HostTensor convertInput(const std::string& name, const HostTensor& tensor, const Format& format);

}  // namespace tenon::cli
