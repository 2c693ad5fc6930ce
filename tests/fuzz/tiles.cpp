// The arguments of the tiles' functions, and their values where they are accepted.
#include "support/tiles.hpp"

#include "choices.hpp"
#include "support/memory.hpp"

namespace fuzz {
namespace {

namespace tiling = reference::tiling;
using poolfold::tiles::Blending;
using poolfold::tiles::Taper;
using poolfold::tiles::Tiling;
using reference::Guarded;

void compare_origins(const tiling::Case& c, const Tiling& grid, const Shape& shape) {
  reference::Values expected;
  for (const Shape& origin : tiling::origins_of(c))
    expected.insert(expected.end(), origin.begin(), origin.end());
  const Guarded origins(DType::int64, shape);
  poolfold::tiles::origins(c.size, grid, origins.view());
  require_no(origins.difference_from(expected));
}

// Any taper blends equal integers into that integer. A weight may be one that is refused.
void compare_values(const tiling::Case& c, const Tiling& grid, Choices& choose) {
  tiling::Expected expected(c);
  const Guarded image(c.dtype, expected.image_shape, expected.image);
  const Guarded tiles(c.dtype, expected.tiles_shape);
  poolfold::tiles::cut(image.view(), grid, tiles.view());
  require_no(tiles.difference_from(expected.cut));

  const Guarded out(c.dtype, expected.image_shape);
  Blending blending{c.size, c.stride, static_cast<Taper>(choose.between(0, 2)), c.channels_last};
  if (!reference::is_floating(c.dtype)) {
    const Guarded ones(c.dtype, expected.tiles_shape, reference::Values(expected.tiles.size(), 1));
    poolfold::tiles::blend(ones.view(), blending, out.view());
    require_no(out.difference_from(reference::Values(expected.image.size(), 1)));
  }
  const bool is_spoilt = choose.rarely();
  const double spoilers[] = {0, -1, HUGE_VAL, NAN};
  if (is_spoilt) expected.weights.back() = spoilers[choose.between(0, 3)];
  const Guarded weights(DType::float64, c.tile, expected.weights);
  blending.weights = weights.view();
  poolfold::tiles::blend(Guarded(c.dtype, expected.tiles_shape, expected.tiles).view(), blending,
                         out.view());
  require(!is_spoilt, "a bad weight was taken");
  require_no(out.difference_from(expected.blend));
}

}  // namespace

void tiles(Choices& choose) {
  const size_t rank = choose.between(1, 3);
  tiling::Case c{choose.list(rank, 1), choose.list(rank, 1), choose.list(rank, 1), choose.number(1),
                 choose.flip()};
  c.dtype = tiling::kBlended[choose.between(0, std::size(tiling::kBlended) - 1)];
  c.batch = choose.number(1);
  if (choose.rarely()) {  // Tiles that no cut has made.
    poolfold::tiles::blend_shape(c.shape(c.batch, c.tile),
                                 {c.size, c.stride, Taper::constant, c.channels_last});
  }
  const Tiling grid{c.tile, c.stride, c.channels_last};
  const Shape origins = poolfold::tiles::origins_shape(c.size, grid);
  const Shape image = c.shape(c.batch, c.size), tiles = poolfold::tiles::cut_shape(image, grid);
  require(tiles[0] == c.batch * origins[0], "cut and origins count other tiles");
  if (origins[0] == 0 || !is_small(origins)) return;
  compare_origins(c, grid, origins);
  if (is_small(image) && is_small(tiles) && is_small(c.tile) && is_small(c.size) && c.batch < 64)
    compare_values(c, grid, choose);
}

}  // namespace fuzz
