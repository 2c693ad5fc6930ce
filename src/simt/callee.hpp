// The headers here hold what one GPU-style thread computes, for any SIMT back end.
//
// Their functions take and return built-in types only, which is all that Ascend allows. A `Device`
// supplies `divide(n, magic, shift)`, as in fast_division.hpp, and `widen(element)` to float.
#pragma once

// A back end defines this first, as the qualifiers of a function that a thread may call.
#ifndef POOLFOLD_SIMT_CALLEE
#define POOLFOLD_SIMT_CALLEE inline
#endif
