#pragma once

#include "core/dtype.hpp"

using __nv_bfloat16 = poolfold::BFloat16;
