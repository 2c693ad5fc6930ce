// The device entry of Col2ImV2. The two sizes are constants, which tiling has already read.
#include "arch35/col2_im_v2_simt.h"
#include "col2_im_v2_tiling_key.h"

template <uint32_t schMode>
__global__ __aicore__ void col2_im_v2(GM_ADDR x, [[maybe_unused]] GM_ADDR output_size,
                                      [[maybe_unused]] GM_ADDR kernel_size, GM_ADDR y,
                                      [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(Col2ImV2TilingData);
  GET_TILING_DATA_WITH_STRUCT(Col2ImV2TilingData, tilingData, tiling);
  poolfold::kernels::col2im::Process<DTYPE_X>(x, y, tilingData);
}
