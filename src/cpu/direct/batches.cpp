#include "cpu/direct/batches.hpp"

#include <algorithm>
#include <utility>

namespace poolfold::cpu::direct {
namespace {

// To the same tap of a later window, unless the cache would lose that before its turn.
int64_t distance_ahead(const Call& call) {
  constexpr int64_t kLeastBytes = 2 << 10, kMostBytes = 128 << 10;
  const Geometry& geometry = call.geometry;
  const Axis& width = geometry.axes[2];
  const int64_t bytes = size_of(call.dtype);
  const bool has_stride = width.spacing == Spacing::even && width.windows > 1;
  const int64_t step =
      (has_stride ? width.stride : ceil_div(width.extent, width.windows)) * geometry.inner();
  return step * bytes > kMostBytes ? kLeastBytes / bytes : round_up(kLeastBytes / bytes, step);
}

// The taps of very wide pixels share a few sets of the cache, which have no room for a later
// window. So a call that is in the caches fetches only each tap's next channels.
bool fetches_within_pixel(const Call& call) {
  return call.pixel_bytes() >= 2 << 10 && call.residence != Residence::memory;
}

// Each block of vectors would walk a large window of wide pixels in strides that defeat the cache.
bool goes_in_runs(const Call& call, int64_t lanes) {
  constexpr int64_t kWidePixelVectors = 8, kLargeWindowBytes = 64 << 10;
  const int64_t bytes = size_of(call.dtype), pixel_bytes = call.pixel_bytes();
  return pixel_bytes >= kWidePixelVectors * std::max(kCacheLine / 2, lanes * bytes) &&
         call.geometry.taps() >= kLargeWindowBytes / pixel_bytes;
}

// A run and the next one, which is prefetched, must share the first level of the cache. Narrower
// vectors lose more by keeping their winners between short runs.
int64_t taps_in_run(const Call& call, int64_t lanes) {
  const int64_t bytes = size_of(call.dtype), pixel_bytes = call.pixel_bytes();
  if (fetches_within_pixel(call)) return 12;
  if (lanes * bytes < kCacheLine || pixel_bytes < 1 << 10) return 8;
  return pixel_bytes < 4 << 10 ? 4 : 3;
}

// Collects windows that have the same real taps, and pools them when their batch is full.
class Collector {
 public:
  Collector(const Call& call, const Pointers& tensors, Range channels, int64_t lanes, bool is_wide,
            const Rows& rows, PoolBatch pool)
      : call_(call),
        tensors_(tensors),
        rows_(rows),
        pool_(pool),
        channels_(channels),
        is_wide_(is_wide),
        in_runs_(goes_in_runs(call, lanes)),
        step_(is_wide ? Batch::kUnit * lanes : lanes),
        most_(is_wide && in_runs_ ? Batch::kMost / Batch::kUnit : Batch::kMost),
        pitch_(call.geometry.inner()),
        dilation_(call.geometry.axes[2].dilation),
        ahead_(distance_ahead(call)),
        within_pixel_(fetches_within_pixel(call) ? 8 * kCacheLine / size_of(call.dtype) : 0),
        run_(taps_in_run(call, lanes)) {
    batch_.lanes = std::min(lanes, channels.size());
    batch_.count = 0;
  }

  void add(int64_t window, int64_t start, Range taps) {
    if (taps.begin != taps_.begin || taps.end != taps_.end) flush();
    taps_ = taps;
    const int64_t src = rows_.src + (start + taps.begin * dilation_) * pitch_;
    const int64_t dst = rows_.dst + window * pitch_;
    const int64_t index = call_.codes == Codes::indices ? rows_.index + start : 0;
    const int64_t step = step_, most = most_;
    const int64_t end = channels_.end, last = std::max(end - step, channels_.begin);
    int64_t count = batch_.count;
    for (int64_t next = channels_.begin; next < end; next += step) {
      const int64_t channel = std::min(next, last);
      batch_.vectors[count++] = {src + channel, dst + channel, index};
      if (count < most) continue;
      batch_.count = std::exchange(count, 0);
      flush();
    }
    batch_.count = count;
  }

  void flush() {
    Batch& batch = batch_;
    if (batch.count == 0) return;
    const int64_t code_step = call_.codes == Codes::indices ? dilation_ : 1;
    const int64_t rows = rows_.end() - rows_.begin();
    batch.first_row = rows_.begin();
    batch.last_row = rows_.end();
    batch.columns = {taps_.size(), dilation_ * pitch_,
                     static_cast<int32_t>(taps_.begin * code_step),
                     static_cast<int32_t>(code_step)};
    for (; !is_wide_ && batch.count % Batch::kUnit != 0; ++batch.count)
      batch.vectors[batch.count] = batch.vectors[batch.count - 1];
    batch.rows_in_run = rows;
    batch.columns_in_run = taps_.size();
    batch.ahead = ahead_;
    if (in_runs_) {
      batch.columns_in_run = even_part(taps_.size(), run_);
      batch.rows_in_run = even_part(rows, run_ / batch.columns_in_run);
      batch.ahead = batch.columns_in_run * batch.columns.step;
    }
    if (within_pixel_ > 0) batch.ahead = within_pixel_;
    pool_(call_, tensors_, batch);
    batch.count = 0;
  }

 private:
  const Call& call_;
  const Pointers& tensors_;
  const Rows& rows_;
  PoolBatch pool_;
  Range channels_, taps_;
  bool is_wide_, in_runs_;
  int64_t step_, most_, pitch_, dilation_, ahead_, within_pixel_, run_;
  Batch batch_;
};

}  // namespace

void for_each_batch(const Call& call, const Pointers& tensors, const Box& tile, int64_t lanes,
                    std::byte* scratch, PoolBatch pool_narrow, PoolBatch pool_wide) {
  const Axis width = call.geometry.axes[2];
  const Range windows = tile[kWidth], inside = whole_windows(width);
  Rows rows(call, tile, scratch);
  const bool wide = is_wide(tile[kInner].size(), lanes);
  const PoolBatch pool = wide ? pool_wide : pool_narrow;
  // Adaptive windows alternate between two lengths.
  Collector longest(call, tensors, tile[kInner], lanes, wide, rows, pool);
  Collector shorter(call, tensors, tile[kInner], lanes, wide, rows, pool);
  const AdaptiveWalk first(width.extent, width.windows,
                           width.spacing == Spacing::even ? 0 : windows.begin);
  do {
    AdaptiveWalk walk = first;
    for (int64_t window = windows.begin; window < windows.end; ++window) {
      if (width.spacing == Spacing::adaptive) {
        const Range elements = walk.next();
        (elements.size() == width.kernel ? longest : shorter)
            .add(window, elements.begin, {0, elements.size()});
      } else if (inside.contains(window)) {
        longest.add(window, window * width.stride - width.before, {0, width.kernel});
      } else {
        shorter.add(window, width.start(window), width.real_taps(window));
      }
    }
    if (rows.next_is_alike()) continue;
    longest.flush();
    shorter.flush();
  } while (rows.advance());
}

}  // namespace poolfold::cpu::direct
