// What the tensor cores compute. Sums are doubles, and round to f32 once, but for the short ones of 8-bit floats in
// `wgmma`.
#pragma once

#include "simulator/thread.h"

namespace tenon::simulator {

// Those of `tenon.mma`, `tenon.wgmma` and `tenon.tile_product`.
void multiplyMatrices(const Meeting& meeting, std::span<Thread> warp, std::span<const int64_t> read);
void multiplyByTile(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tile);
void multiplyTiles(const Meeting& meeting, std::span<Thread> group, std::span<const int64_t> tiles);

}  // namespace tenon::simulator
