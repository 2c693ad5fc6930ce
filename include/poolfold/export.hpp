#pragma once

/// Marks what a shared build of the library exports.
#if defined(__GNUC__)
#define POOLFOLD_API __attribute__((visibility("default")))
#else
#define POOLFOLD_API
#endif
