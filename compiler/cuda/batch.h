// Lets one launch run a kernel on many slices of a batch, which lie one after another along the grid's z axis.
#pragma once

#include "compiler/cuda/body.h"

namespace tenon::cuda {

struct Pointer {
  std::string type;
  std::string name;
};

// Moves each pointer to its block's slice, and gives the block's z index within that slice. It adds these parameters:
// the launch's first slice, the depth of one slice's grid and the batch's inner extent; then for each pointer, how many
// steps of the outer and of the inner axis share one of its slices, and the bytes between its slices on each axis.
std::string enterSlice(const std::vector<Pointer>& pointers, std::vector<std::string>& parameters, Body& body);

}  // namespace tenon::cuda
