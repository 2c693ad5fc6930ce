// The caller's memory that a pass touches, for the courier.
#pragma once

#include <vector>

#include "cpu/plan/filter.hpp"
#include "cpu/plan/nest.hpp"

namespace poolfold::cpu {

enum class Side : std::uint8_t { source, destination };

// Ascending ranges of elements. Those that lie at most `gap` apart are joined. Of a weave, ask
// only for the side that has the pixels.
std::vector<Range> footprint(const std::vector<Filter>& filters, Side side, Run run, int64_t gap);

// The same elements in short chunks that take turns among a few stretches. The hardware follows
// each stretch and runs ahead of it, so together they arrive faster than one.
std::vector<Range> braided(const std::vector<Range>& ranges, int64_t chunk);

// Makes the nests write their exact footprint from offset 0 on, one range after another.
// Returns false, having changed nothing, if a loop would not keep an even step.
bool pack_destination(std::vector<Nest>& nests, const std::vector<Range>& ranges);

}  // namespace poolfold::cpu
