// The one compiled form of Col2ImV2.
#pragma once

#include "ascendc/host_api/tiling/template_argument.h"
#include "col2_im_v2_tiling_data.h"

ASCENDC_TPL_ARGS_DECL(Col2ImV2, ASCENDC_TPL_UINT_DECL(schMode, 1, ASCENDC_TPL_UI_LIST,
                                                      COL2_IM_V2_TPL_MODE_DEFAULT));

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
                                     ASCENDC_TPL_UINT_SEL(schMode, ASCENDC_TPL_UI_LIST,
                                                          COL2_IM_V2_TPL_MODE_DEFAULT)));
