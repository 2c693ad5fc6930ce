// The compiled forms of MaxPoolV3Grad. Each calls SyncAll, which AIV_ONLY does not allow.
#pragma once

#include "ascendc/host_api/tiling/template_argument.h"
#include "max_pool_v3_grad_tiling_data.h"

ASCENDC_TPL_ARGS_DECL(MaxPoolV3Grad,
                      ASCENDC_TPL_UINT_DECL(schMode, 2, ASCENDC_TPL_UI_LIST,
                                            MAX_POOL_V3_GRAD_TPL_MODE_NON_OVERLAP,
                                            MAX_POOL_V3_GRAD_TPL_MODE_OVERLAP,
                                            MAX_POOL_V3_GRAD_TPL_MODE_DETERMINISTIC));

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(
    ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIV_1_0),
    ASCENDC_TPL_UINT_SEL(schMode, ASCENDC_TPL_UI_LIST, MAX_POOL_V3_GRAD_TPL_MODE_NON_OVERLAP,
                         MAX_POOL_V3_GRAD_TPL_MODE_OVERLAP,
                         MAX_POOL_V3_GRAD_TPL_MODE_DETERMINISTIC)));
