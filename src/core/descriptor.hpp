// One checked description of a call. Every back end and host dispatches on it.
//
// A host picks an Operator, has `describe` check the inputs against it, allocates the outputs that
// the Descriptor asks for, and hands all to `run` (api/run.hpp) or `cuda::run` (cuda/run.hpp).
#pragma once

#include <array>
#include <vector>

#include "core/geometry.hpp"
#include "core/operands.hpp"
#include "core/reduction.hpp"
#include "poolfold/functions.hpp"

namespace poolfold {

// Each with its inputs and its outputs.
enum class Kind : std::uint8_t {
  pool,                    // x -> out, and the codes if there are any
  pool_grad,               // x, y, grad -> out
  pool_grad_from_argmax,   // grad, argmax -> out
  indices_from_argmax,     // argmax -> out
  fold,                    // cols -> out
  unfold,                  // x -> out
  average,                 // x -> out
  average_grad,            // grad -> out
  pool_grad_from_indices,  // grad, indices -> out
};

// A code names the winner of one window. A window with no winner has a code with all bits set.
enum class Codes : std::uint8_t {
  none,
  argmax,   // the winner's tap number in `Geometry::argmax_dtype()`; in uint64, its index
  indices,  // the winner's flat spatial index in int64
  match,    // as argmax, but the winner is the first element that equals a given y
};

// The names of an operator's tensors: the inputs, then the outputs.
struct Signature {
  size_t inputs, count;
  std::array<const char*, 4> names;
};

struct Operator {
  Checks checks;  // under the public function's name
  Kind kind;
  Reduction reduction = Reduction::none;
  Codes codes = Codes::none;
  Spacing spacing = Spacing::even;  // that the caller asks for; each axis has its own
  Divisor divisor{};

  Signature signature() const;

  // Whether its tensors may have their channels last.
  constexpr bool is_pooling() const { return kind != Kind::fold && kind != Kind::unfold; }

  // Whether its output has the shape of the image, as in a gradient and a fold.
  constexpr bool writes_image() const {
    return kind == Kind::pool_grad || kind == Kind::fold ||
           (takes_input_shape() && kind != Kind::indices_from_argmax);
  }

  // Whether all its inputs have the shape of the pooled result.
  constexpr bool takes_input_shape() const {
    return kind == Kind::pool_grad_from_argmax || kind == Kind::indices_from_argmax ||
           kind == Kind::average_grad || kind == Kind::pool_grad_from_indices;
  }

  template <class Field>
  constexpr Operator changed(Field Operator::*field, Field value) const {
    Operator other = *this;
    other.*field = value;
    return other;
  }
  constexpr Operator named(Checks other) const { return changed(&Operator::checks, other); }
  constexpr Operator with(Codes other) const { return changed(&Operator::codes, other); }
  constexpr Operator with(Spacing other) const { return changed(&Operator::spacing, other); }
  constexpr Operator with(Divisor other) const { return changed(&Operator::divisor, other); }
  constexpr Operator with(Reduce reduce) const {
    return changed(&Operator::reduction, reduce == Reduce::mean ? Reduction::mean : Reduction::sum);
  }
};

inline constexpr Operator kMaxPool{Checks("max_pool"), Kind::pool, Reduction::max};
inline constexpr Operator kMaxPoolWithArgmax{Checks("max_pool_with_argmax"), Kind::pool,
                                             Reduction::max, Codes::argmax};
inline constexpr Operator kMinPool{Checks("min_pool"), Kind::pool, Reduction::min};
inline constexpr Operator kMaxPoolGrad{Checks("max_pool_grad"), Kind::pool_grad, Reduction::max};
inline constexpr Operator kGradFromArgmax{Checks("max_pool_grad_from_argmax"),
                                          Kind::pool_grad_from_argmax, Reduction::sum};
inline constexpr Operator kIndicesFromArgmax{Checks("indices_from_argmax"),
                                             Kind::indices_from_argmax};
inline constexpr Operator kFold{Checks("fold"), Kind::fold, Reduction::sum};
inline constexpr Operator kUnfold{Checks("unfold"), Kind::unfold};
inline constexpr Operator kAvgPool{Checks("avg_pool"), Kind::average, Reduction::mean};
inline constexpr Operator kAvgPoolGrad{Checks("avg_pool_grad"), Kind::average_grad,
                                       Reduction::mean};
inline constexpr Operator kAdaptiveAvgPool =
    kAvgPool.named(Checks("adaptive_avg_pool")).with(Spacing::adaptive);
inline constexpr Operator kAdaptiveAvgPoolGrad =
    kAvgPoolGrad.named(Checks("adaptive_avg_pool_grad")).with(Spacing::adaptive);
inline constexpr Operator kAdaptiveMaxPool =
    kMaxPool.named(Checks("adaptive_max_pool")).with(Spacing::adaptive);
inline constexpr Operator kAdaptiveMaxPoolGrad{Checks("adaptive_max_pool_grad"),
                                               Kind::pool_grad_from_indices, Reduction::sum,
                                               Codes::none, Spacing::adaptive};
// Only poolfold.torch has these two, and only on the CPU.
inline constexpr Operator kAdaptiveGradFromArgmax =
    kGradFromArgmax.named(Checks("adaptive_max_pool_grad_from_argmax")).with(Spacing::adaptive);
inline constexpr Operator kAdaptiveIndicesFromArgmax =
    kIndicesFromArgmax.named(Checks("indices_from_adaptive_argmax")).with(Spacing::adaptive);

// For hosts that look an operator up by its name.
inline constexpr std::array kOperators = {kMaxPool,
                                          kMaxPoolWithArgmax,
                                          kMaxPoolGrad,
                                          kGradFromArgmax,
                                          kIndicesFromArgmax,
                                          kFold,
                                          kUnfold,
                                          kMinPool,
                                          kAvgPool,
                                          kAvgPoolGrad,
                                          kAdaptiveAvgPool,
                                          kAdaptiveAvgPoolGrad,
                                          kAdaptiveMaxPool,
                                          kAdaptiveMaxPoolGrad,
                                          kAdaptiveGradFromArgmax,
                                          kAdaptiveIndicesFromArgmax};

// The gradient of a pooling with codes, of an average, of an unfold or of a fold that sums. It has
// the same name and geometry.
Operator gradient_of(const Operator& op);

// The tensors of one call.
struct Storage {
  DType dtype;  // of the first input
  Geometry geometry;
  bool depth_outermost = false;  // memory is [D, outer, H, W, inner], as within NDC1HWC0
};

// `==` covers each field of the two bases, and is the plan cache's key. So a field belongs there.
struct Descriptor : Operator, Storage {
  Descriptor(const Operator& op, DType type, const Geometry& windows)
      : Operator(op), Storage{type, windows} {}

  Shape output_shape() const;
  DType output_dtype(size_t output) const;
  int64_t code_bytes() const { return codes == Codes::none ? 0 : size_of(output_dtype(1)); }
  int64_t pixel_bytes() const { return geometry.inner() * size_of(dtype); }

  // Whether a host puts the channels of new outputs innermost if the first input has them so.
  bool keeps_memory_order() const { return is_pooling() && !geometry.channels_last; }

  // Whether the two compute the same. Their names may differ.
  bool operator==(const Descriptor& other) const;
};

// In the order of the signature.
using Tensors = std::vector<ViewRef>;
using Pointers = std::array<void*, 4>;

// Checks the inputs' shapes and the window. `size` is the function's `input_shape` or
// `output_size`, if it has one. Of the window, an adaptive operator reads only the layout. No
// extent may be unknown.
Geometry geometry_of(const Operator& op, const std::array<const Shape*, 3>& inputs,
                     const Window& window, const PerAxis<int64_t>& size = {});

// Also checks the inputs' types. It reads no data and no strides, and ignores any outputs.
Descriptor describe(const Operator& op, const Tensors& tensors, const Window& window,
                    const PerAxis<int64_t>& size = {});

// Checks the outputs and all memory, and gives the tensors their names. The inputs are those that
// were described.
std::vector<Operand> check_tensors(const Descriptor& descriptor, const Tensors& tensors);

}  // namespace poolfold
