// Checks that the named operators share.
#pragma once

#include <string>

#include "core/checks.hpp"
#include "poolfold/ops.hpp"
#include "poolfold/window.hpp"

namespace poolfold::ops {

static_assert(kUnknown == kUnknownExtent);

// `layout` spells the expected axes, such as "(N, C, H, W)". An unknown rank passes.
void check_rank(const Checks& checks, const char* argument, const PartialShape& shape, size_t rank,
                const char* layout);

void check_length(const Checks& checks, const char* argument, const Ints& values, size_t length);

void check_at_least(const Checks& checks, const char* argument, const Ints& values,
                    int64_t minimum);

// Refuses a shape with more than INT32_MAX elements. An unknown extent may still turn out 0.
void check_int32_size(const Checks& checks, const char* argument, const Shape& shape);

// The spatial entries of a list that has one for every axis of the layout.
Ints spatial_entries(const Ints& values, bool channels_last);

// The same, for a list whose N and C entries must be 1.
Ints spatial_entries_only(const Checks& checks, const char* argument, const Ints& values,
                          bool channels_last);

// The padding that "SAME", "VALID" or "CALCULATED" names. `pads` holds a (before, after) pair for
// each of `rank` axes and is read for the last mode only.
Padding padding_from(const Checks& checks, const char* argument, const std::string& mode,
                     const Ints& pads, size_t rank);

// Whether two extents are, or may yet turn out, equal.
inline bool may_equal(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }

}  // namespace poolfold::ops
