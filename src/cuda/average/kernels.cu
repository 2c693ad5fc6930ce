// The kernels of averages and of adaptive pooling. They share one translation unit, as the headers
// that they all need take longer to compile than most of them.
#include "cuda/average/bands.cuh"
#include "cuda/average/fill.cuh"
#include "cuda/average/general.cuh"
#include "cuda/average/maxima.cuh"
#include "cuda/average/pairs.cuh"
#include "cuda/average/planes.cuh"
#include "cuda/average/small_windows.cuh"
#include "cuda/average/spread.cuh"
#include "cuda/average/stencil.cuh"
#include "cuda/average/tiles.cuh"
#include "cuda/average/trees.cuh"
#include "cuda/implementations.hpp"

namespace poolfold::cuda {

const Implementations& averages() {
  static const Implementations list = {
      {"cuda_average_stencil", average::stencil},     {"cuda_average_pairs", average::pairs},
      {"cuda_average_planes", average::planes},       {"cuda_average_fill", average::fill},
      {"cuda_average_small", average::small_windows}, {"cuda_average_bands", average::bands},
      {"cuda_average_spread", average::spread},       {"cuda_average_trees", average::trees},
      {"cuda_average_tiles", average::tiles},         {"cuda_average", average::general}};
  return list;
}

const Implementations& adaptive_selections() {
  static const Implementations list = {{"cuda_adaptive_max", average::adaptive_max}};
  return list;
}

const Implementations& gradients_from_indices() {
  static const Implementations list = {{"cuda_adaptive_gather", average::adaptive_max_grad}};
  return list;
}

}  // namespace poolfold::cuda
