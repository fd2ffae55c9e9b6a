// The types and small functions that stand in for CUDA's headers, which would cost NVRTC more than a kernel does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "contracts/element.h"

namespace tenon::cuda {

bool isPreludeName(std::string_view name);

// The definitions that `kernel` uses, and no others.
std::string preludeFor(std::string_view kernel, int arch);

std::string mmaHelperOf(Element a, Element b);

struct Definition {
  std::string name;
  std::string text;
};

// prelude_tiles.cpp: the helpers of tiles and pipelines. Each may use those before it.
std::vector<Definition> tileDefinitions(int arch);

}  // namespace tenon::cuda
