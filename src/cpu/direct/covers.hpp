// The windows that hold each element of an axis.
#pragma once

#include <numeric>
#include <utility>

#include "cpu/direct/windows.hpp"

namespace poolfold::cpu::direct {

// An element is `tap` of `window`, and an earlier tap of each later window.
struct Covers {
  int64_t window, tap, count;
};

// Goes from element to element, and divides only where there is a dilation.
class CoverWalk {
 public:
  CoverWalk(const Axis& axis, int64_t first_element)
      : window_step(axis.dilation / std::gcd(axis.stride, axis.dilation)),
        tap_step_(window_step * axis.stride / axis.dilation),
        stride_(axis.stride),
        dilation_(axis.dilation),
        span_(axis.span()),
        windows_(axis.windows),
        over_(axis.windows_over({first_element, first_element + 1})),
        distance_(first_element - axis.start(over_.begin)),
        reach_(over_.size() * stride_) {}

  Covers next() {
    if (distance_ == reach_ && over_.end < windows_) {
      ++over_.end;
      reach_ += stride_;
    }
    Covers covers{over_.begin, distance_, over_.end - over_.begin};
    if (++distance_ == span_ && covers.count > 0) {
      ++over_.begin;
      distance_ -= stride_;
      reach_ -= stride_;
    }
    if (dilation_ == 1) return covers;
    for (; covers.count > 0 && covers.tap % dilation_ != 0; --covers.count, ++covers.window)
      covers.tap -= stride_;
    return {covers.window, covers.tap / dilation_, ceil_div(covers.count, window_step)};
  }

  // The element's tap in the next window that holds it.
  int64_t tap_after(int64_t tap) const { return tap - tap_step_; }

  int64_t window_step;

 private:
  int64_t tap_step_, stride_, dilation_, span_, windows_;
  Range over_;                // the windows whose span has the element
  int64_t distance_, reach_;  // from the first one's start to the element, and to a later one's
};

// The same for any axis of an adaptive pooling, even or not. Of the windows that hold an element,
// all but the first start there.
class AdaptiveCoverWalk {
 public:
  AdaptiveCoverWalk(const Axis& axis, int64_t first_element)
      : windows_(axis.windows, axis.extent, first_element),
        over_(axis.windows_over({first_element, first_element + 1})),
        tap_(first_element - axis.start(over_.begin) - 1) {}

  Covers next() {
    const Range before = std::exchange(over_, windows_.next());
    const int64_t in_new_window = over_.begin < before.end ? 1 : 0;
    tap_ = over_.begin == before.begin ? tap_ + 1 : in_new_window;
    return {over_.begin, tap_, over_.size()};
  }

  static int64_t tap_after(int64_t /*tap*/) { return 0; }

  static constexpr int64_t window_step = 1;

 private:
  AdaptiveWalk windows_;
  Range over_;   // the windows of the latest element
  int64_t tap_;  // which that element is in the first of them
};

}  // namespace poolfold::cpu::direct
