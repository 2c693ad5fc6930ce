#pragma once

#include "core/dtype.hpp"

using __half = poolfold::Float16;
