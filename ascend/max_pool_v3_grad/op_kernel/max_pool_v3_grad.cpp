// The device entry of MaxPoolV3Grad.
#include "arch35/max_pool_v3_grad_simt.h"
#include "max_pool_v3_grad_tiling_key.h"

template <uint32_t schMode>
__global__ __aicore__ void max_pool_v3_grad(GM_ADDR orig_input, GM_ADDR orig_output, GM_ADDR grad,
                                            GM_ADDR out_grad, GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(MaxPoolV3GradTilingData);
  GET_TILING_DATA_WITH_STRUCT(MaxPoolV3GradTilingData, tilingData, tiling);
  poolfold::kernels::pool_grad::Process<DTYPE_ORIG_INPUT, schMode>(
      orig_input, orig_output, grad, out_grad, AscendC::GetUserWorkspace(workspace), tilingData);
}
