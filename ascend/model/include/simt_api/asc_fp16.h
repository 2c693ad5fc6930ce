// The conversions of `half` in SIMT code.
#pragma once

#include "kernel_operator.h"

inline half __float2half(float value) { return half(value); }
inline float __half2float(half value) { return static_cast<float>(value); }
