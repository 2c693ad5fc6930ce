// What MaxPool3D's tiling tells its kernel. Sizes and strides count elements.
//
// A tile is a box of windows in H and W, over some channels of one batch entry. A slice is one
// output depth of a tile. A piece is the part of one input plane that a tile's windows reach with
// some of their taps: all of them, unless the window is too large for the unified buffer.
#pragma once

#include <cstdint>

// The tiling keys: how the input lies in memory. NDC1HWC0 has its channels last.
#define MAX_POOL3_D_TPL_MODE_CHANNELS_LAST 0
#define MAX_POOL3_D_TPL_MODE_CHANNELS_FIRST 1

constexpr int64_t kMaxPool3DChannelBlock = 16;  // C0
constexpr int64_t kMaxPool3DQueueBuffers = 2;

struct MaxPool3DAxis {
  int64_t extent;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t windows;
};

// How H or W is cut.
struct MaxPool3DCut {
  int64_t tiles;       // their sizes differ by at most one window
  int64_t windows;     // of the largest tile
  int64_t taps;        // of the largest piece
  int64_t windowStep;  // the stride, or 1 where a tile has one window
  int64_t tapStep;     // the dilation, or 1 where a piece has one tap
};

// The strides of a plane, in global memory or in the unified buffer.
struct MaxPool3DPlane {
  int64_t channel;
  int64_t row;
  int64_t pixel;
};

struct MaxPool3DTensor {
  int64_t batch;
  int64_t block;  // from a channel to the 16th after it
  int64_t depth;
  MaxPool3DPlane plane;
};

// The size in bytes of each buffer.
struct MaxPool3DBuffers {
  int64_t input;    // of the queue's two
  int64_t output;   // likewise
  int64_t wide;     // bfloat16: a piece as float
  int64_t rows;     // a piece reduced along H
  int64_t open;     // the unfinished slices
  int64_t tap;      // channels first: one gathered tap of each window
  int64_t offsets;  // channels first: where each window starts in `rows`
};

struct MaxPool3DTilingData {
  MaxPool3DAxis depth, height, width;
  MaxPool3DCut heightCut, widthCut;
  MaxPool3DTensor x, y;
  MaxPool3DPlane piece, slice;  // in the unified buffer
  MaxPool3DBuffers buffers;

  int64_t inputChannels;
  int64_t outputChannels;  // more where the kernel itself fills up a channel block with zeros
  int64_t tileChannels;
  int64_t runSlices;   // the most slices that share one sweep through the input planes
  int64_t openSlices;  // the most that are unfinished at once
  int64_t sliceSize;   // in whole vector repeats

  // Slices are numbered by batch, channel, H, W and then depth, and each core takes a range.
  int64_t splitQuantum;   // slices are dealt in groups of this many
  int64_t normalCoreOut;  // each core takes this many slices,
  int64_t balancedSplit;  // and this many cores take one quantum more
};
