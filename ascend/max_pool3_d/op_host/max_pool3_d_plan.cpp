// Tries tile shapes that fit the unified buffer, and keeps the cheapest for the busiest core.
#include "max_pool3_d/op_host/max_pool3_d_plan.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "core/strided.hpp"
#include "ops/resolve.hpp"
#include "plan/checks.hpp"

namespace poolfold::ascend {
namespace {

using Tiling = MaxPool3DTilingData;

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kRepeatBytes = 256;
constexpr int64_t kMinBytesPerCore = 8 << 10;  // less is not worth starting a core for

static_assert(kMaxPool3DChannelBlock == ops::kChannelBlock);

// What no choice of tiles changes.
struct Task {
  Axes axes;
  int64_t batch;
  int64_t element_bytes;
  int64_t wide_bytes;
  bool channels_first;  // of the input
  bool blocked_output;
  int64_t cores;
  int64_t ub_bytes;

  int64_t block_lanes() const { return kBlockBytes / element_bytes; }
};

// How much of a window is handled at once: open slices in D, and the taps of a piece in H and W.
using Portion = std::array<int64_t, 3>;

MaxPool3DAxis device_axis(const Axis& axis) {
  return {axis.extent, axis.kernel, axis.stride, axis.dilation, axis.before, axis.windows};
}

MaxPool3DTensor device_tensor(const Shape& shape, bool channels_last) {
  const Strides s = dense_strides(shape);
  if (shape.size() == 6) return {s[0], s[2], s[1], {1, s[3], s[4]}};
  if (channels_last) return {s[0], ops::kChannelBlock, s[1], {1, s[2], s[3]}};
  const int64_t block = checked_mul(s[1], ops::kChannelBlock).value_or(0);  // too far to be reached
  return {s[0], block, s[2], {s[1], s[3], 1}};
}

int64_t overlapping_windows(const Axis& axis) {
  return std::min(ceil_div(axis.span(), axis.stride), axis.windows);
}

MaxPool3DCut cut_of(const Axis& axis, int64_t windows, int64_t taps) {
  return {ceil_div(axis.windows, windows), windows, taps, windows > 1 ? axis.stride : 1,
          taps > 1 ? axis.dilation : 1};
}

int64_t footprint(const MaxPool3DCut& cut) {
  return (cut.windows - 1) * cut.windowStep + (cut.taps - 1) * cut.tapStep + 1;
}

// Ascending sizes up to `limit`, a few percent apart, each the least that gives its tile count.
std::vector<int64_t> tile_sizes(int64_t total, int64_t limit) {
  std::vector<int64_t> sizes;
  for (int64_t size = 1;; size += 1 + size / 16) {
    const int64_t even = ceil_div(total, ceil_div(total, std::min(size, limit)));
    if (sizes.empty() || even > sizes.back()) sizes.push_back(even);
    if (size >= std::min(total, limit)) return sizes;
  }
}

std::vector<int64_t> window_counts(const Task& task, const Axis& axis) {
  return tile_sizes(axis.windows, 1 + task.ub_bytes / task.element_bytes / axis.stride);
}

// Channels that share a pixel come in whole blocks, and a tile stays within one C0.
std::vector<int64_t> channel_counts(const Task& task, const Tiling& t) {
  const int64_t unit = task.channels_first && !task.blocked_output ? 1 : task.block_lanes();
  const int64_t limit = task.blocked_output ? ops::kChannelBlock : task.ub_bytes / kBlockBytes;
  std::vector<int64_t> counts = tile_sizes(ceil_div(t.outputChannels, unit), limit / unit);
  for (int64_t& count : counts) count *= unit;
  return counts;
}

// Channels first keeps a row's channels side by side, so that H is reduced in long runs.
MaxPool3DPlane buffer_plane(const Task& task, bool channels_first, int64_t channels,
                            int64_t pixels) {
  if (!channels_first) return {1, pixels * channels, channels};
  const int64_t line = round_up(pixels, task.block_lanes());
  return {line, channels * line, 1};
}

// Sizes the buffers for the tile shape in `t`, and tells whether they fit.
bool lay_out(const Task& task, Tiling& t) {
  t.piece = buffer_plane(task, task.channels_first, t.tileChannels, footprint(t.widthCut));
  t.slice = buffer_plane(task, task.channels_first && !task.blocked_output, t.tileChannels,
                         t.widthCut.windows);
  const int64_t piece = footprint(t.heightCut) * t.piece.row;
  const int64_t slice = t.heightCut.windows * t.slice.row;
  if (std::max(piece, slice) > task.ub_bytes) return false;
  t.sliceSize = round_up(slice, kRepeatBytes / task.wide_bytes);

  const bool widens = task.wide_bytes > task.element_bytes;
  MaxPool3DBuffers& b = t.buffers;
  const int64_t reused = std::max(piece, slice);  // a piece's maxima take its place
  b.input = (widens ? piece : reused) * task.element_bytes;
  b.output = slice * task.element_bytes;
  b.wide = widens ? reused * task.wide_bytes : 0;
  b.rows = t.heightCut.windows * t.piece.row * task.wide_bytes;
  b.open = t.openSlices * t.sliceSize * task.wide_bytes;
  b.tap = task.channels_first ? slice * task.wide_bytes : 0;
  b.offsets = task.channels_first ? slice * int64_t{sizeof(uint32_t)} : 0;
  return buffer_bytes(t) <= task.ub_bytes;
}

// Deals the slices, and gives the number of cores that get any.
int64_t deal(const Task& task, int64_t quantum, Tiling& t) {
  const int64_t tiles = task.batch * ceil_div(t.outputChannels, t.tileChannels) *
                        t.heightCut.tiles * t.widthCut.tiles;
  const int64_t quanta = tiles * t.depth.windows / quantum;
  const int64_t cores = std::min(task.cores, quanta);
  t.splitQuantum = quantum;
  t.normalCoreOut = quanta / cores * quantum;
  t.balancedSplit = quanta % cores;
  return cores;
}

double planes_read(const Axis& depth, double slices) {
  return std::min({(slices - 1) * depth.stride + depth.span(), slices * depth.kernel,
                   static_cast<double>(depth.extent)});
}

double pieces_across(const Axis& axis, const MaxPool3DCut& cut) {
  const int64_t live = ceil_div(axis.extent, axis.dilation) + footprint(cut) - 1;
  return ceil_div(std::min(axis.kernel, live), cut.taps);
}

// The busiest core's work, in bytes of global memory traffic. The weights are reasoned from the
// widths of the data paths; none has been measured on a device.
double cost(const Task& task, const Tiling& t) {
  constexpr double kBurst = 8;
  constexpr double kVectorByte = 1.0 / 32;
  constexpr double kStep = 512;  // the fixed price of a piece or slice
  constexpr double kEvenEnough = 1.1;

  const auto& [depth, height, width] = task.axes;
  const double channels = std::min(t.tileChannels, t.outputChannels);
  const auto traffic = [&](const MaxPool3DPlane& gm, double rows, double pixels) {
    const double bursts = gm.pixel == 1 ? channels : gm.pixel == t.tileChannels ? 1 : pixels;
    return rows * (pixels * channels * task.element_bytes + bursts * kBurst) + kStep;
  };
  const double slices = t.normalCoreOut + (t.balancedSplit > 0 ? t.splitQuantum : 0);
  const double run = std::min<double>(t.runSlices, slices);
  const double cuts = t.splitQuantum < t.runSlices && slices > run ? 1 : 0;  // runs split in two
  const double planes = slices / run * planes_read(depth, run) +
                        cuts * std::max(0.0, 2 * planes_read(depth, 1) - planes_read(depth, 2));
  const double pieces =
      planes * pieces_across(height, t.heightCut) * pieces_across(width, t.widthCut);

  const double load = traffic(t.x.plane, std::min(footprint(t.heightCut), height.extent),
                              std::min(footprint(t.widthCut), width.extent));
  const double reduce = t.buffers.rows * t.heightCut.taps + t.buffers.open +
                        t.sliceSize * task.wide_bytes * t.widthCut.taps;
  const double store = traffic(t.y.plane, t.heightCut.windows, t.widthCut.windows);

  // With weights this rough, an even spread is worth more than a small gain on paper.
  const double share = slices * channels * t.heightCut.windows * t.widthCut.windows;
  const double fair = static_cast<double>(task.batch) * t.outputChannels * depth.windows *
                      height.windows * width.windows / task.cores;
  const double uneven = std::max(1.0, share / fair / kEvenEnough);
  return (pieces * (load + reduce * kVectorByte) + slices * store) * uneven * uneven;
}

// The whole window if the buffer could hold it, and then ever smaller parts until one leaves
// ample room for a tile.
std::vector<Portion> portions(const Task& task) {
  const auto& [depth, height, width] = task.axes;
  const int64_t blocks = task.ub_bytes / kBlockBytes;
  Portion portion{std::min(overlapping_windows(depth), blocks),
                  std::min(height.kernel, 1 + blocks / height.dilation),
                  std::min(width.kernel, 1 + blocks / width.dilation)};
  std::vector<Portion> all{portion};
  for (;;) {
    const Portion reach{portion[0], footprint(cut_of(height, 1, portion[1])),
                        footprint(cut_of(width, 1, portion[2]))};
    if (reach[0] + reach[1] * reach[2] <= std::max<int64_t>(2, blocks / 64)) return all;
    int64_t& largest = portion[std::max_element(reach.begin(), reach.end()) - reach.begin()];
    largest = ceil_div(largest, 2);
    all.push_back(portion);
  }
}

void choose_tiles(const Task& task, Launch<Tiling>& launch) {
  const Axis &depth = task.axes[0], &height = task.axes[1], &width = task.axes[2];
  const std::vector<int64_t> channel_options = channel_counts(task, launch.data);
  const std::vector<int64_t> row_options = window_counts(task, height);
  const std::vector<int64_t> pixel_options = window_counts(task, width);
  Tiling t = launch.data;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](int64_t quantum) {
    const int64_t cores = deal(task, quantum, t);
    const double estimate = cost(task, t);
    if (estimate >= least) return;
    least = estimate;
    launch.data = t;
    launch.blocks = cores;
  };
  for (const Portion& portion : portions(task)) {
    t.openSlices = portion[0];
    t.runSlices = portion[0] < overlapping_windows(depth) ? portion[0] : depth.windows;
    for (const int64_t channels : channel_options) {
      t.tileChannels = channels;
      for (const int64_t rows : row_options) {
        t.heightCut = cut_of(height, rows, portion[1]);
        for (const int64_t pixels : pixel_options) {
          t.widthCut = cut_of(width, pixels, portion[2]);
          if (!lay_out(task, t)) break;
          consider(depth.windows);  // whole tiles, so that no plane is read twice
          consider(1);
        }
      }
    }
  }
}

}  // namespace

int64_t buffer_bytes(const MaxPool3DTilingData& data) {
  const MaxPool3DBuffers& b = data.buffers;
  return kMaxPool3DQueueBuffers * (b.input + b.output) + b.wide + b.rows + b.open + b.tap +
         b.offsets;
}

Launch<MaxPool3DTilingData> plan_max_pool_3d(const Shape& x, DType dtype,
                                             const ops::MaxPool3DAttrs& attrs, const Chip& chip) {
  ops::max_pool_3d_dtype(dtype);
  ops::kMaxPool3D.shape("x", x);
  const ops::MaxPool3DProblem problem = ops::resolve_max_pool_3d(x, attrs);
  check_chip(ops::kMaxPool3D, chip, kAscend910B);
  const Geometry& geometry = problem.geometry;
  const Shape y = problem.output_shape();
  check_fits_device(ops::kMaxPool3D, "x", x);
  check_fits_device(ops::kMaxPool3D, "the result", y);

  Launch<Tiling> launch;
  launch.workspace_bytes = chip.system_workspace_bytes;
  if (element_count(y) == 0) return launch;  // one core, with no slices

  Task task{};
  task.axes = geometry.axes;
  task.element_bytes = size_of(dtype);
  task.wide_bytes = size_of(dtype == DType::bfloat16 ? DType::float32 : dtype);
  // A single channel is both first and last, and as the first it fills the vectors along W.
  task.channels_first = !geometry.channels_last || geometry.channels == 1;
  task.blocked_output = problem.blocked_output;
  task.ub_bytes = chip.ub_bytes;
  const int64_t elements = std::max(element_count(x), element_count(y));
  task.cores = std::min(chip.cores, ceil_div(elements, kMinBytesPerCore / task.element_bytes));

  // Plain planes are all alike, so a tile may take them from several batch entries.
  const bool planes_only = task.channels_first && !task.blocked_output;
  task.batch = planes_only ? 1 : geometry.batch;
  Geometry stored = geometry;
  stored.batch = task.batch;
  stored.channels = planes_only ? geometry.batch * geometry.channels : geometry.channels;
  stored.channels_last = !task.channels_first;

  Tiling& t = launch.data;
  t.depth = device_axis(geometry.axes[0]);
  t.height = device_axis(geometry.axes[1]);
  t.width = device_axis(geometry.axes[2]);
  t.x = device_tensor(problem.blocked_input ? x : stored.image_shape(), stored.channels_last);
  t.y = device_tensor(problem.blocked_output ? y : stored.pooled_shape(), stored.channels_last);
  t.inputChannels = stored.channels;
  t.outputChannels = round_up(stored.channels, problem.blocked_output ? ops::kChannelBlock : 1);
  launch.key = task.channels_first ? MAX_POOL3_D_TPL_MODE_CHANNELS_FIRST
                                   : MAX_POOL3_D_TPL_MODE_CHANNELS_LAST;
  choose_tiles(task, launch);
  return launch;
}

}  // namespace poolfold::ascend
