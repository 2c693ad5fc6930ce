// Chooses MaxPool3D's tiles. It follows the kernel's own code for each candidate, prices its calls
// as the model's estimate does, and descends to the cheapest for the busiest core.
//
// A tile holds all its depths, or sweeps through the planes. One sweep reads no plane twice. But
// where cores share a tile's depths, or the buffer cannot keep enough of them open, there are
// several sweeps, and each reads its halo again.
#pragma once

#include "max_pool3_d/op_host/max_pool3_d_schemes.hpp"

namespace poolfold::ascend {

// The tiling data with the least estimated time that the search finds.
MaxPool3DTilingData choose_tiles(const MaxPool3DTask& task);

}  // namespace poolfold::ascend
