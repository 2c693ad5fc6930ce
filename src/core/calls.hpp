// All checks of a call to a general function, for any back end.
#pragma once

#include "core/checks.hpp"
#include "core/geometry.hpp"
#include "poolfold/window.hpp"

namespace poolfold::calls {

inline constexpr Checks kMaxPool("max_pool");
inline constexpr Checks kWithArgmax("max_pool_with_argmax");
inline constexpr Checks kGrad("max_pool_grad");
inline constexpr Checks kFromArgmax("max_pool_grad_from_argmax");
inline constexpr Checks kFold("fold");
inline constexpr Checks kUnfold("unfold");

// On shapes alone. Only the named operators take unknown extents.
Geometry pooling_geometry(const Checks& checks, const char* argument, const Shape& image,
                          const Window& window);
Geometry grad_geometry(const Shape& x, const Shape& y, const Shape& grad, const Window& window);
Geometry from_argmax_geometry(const Shape& grad, const Shape& argmax, const Shape& input_shape,
                              const Window& window);
Geometry fold_geometry(const Shape& cols, const PerAxis<int64_t>& output_size,
                       const Window& window);
Geometry unfold_geometry(const Shape& x, const Window& window);

// On types, shapes and addresses. No element is read.
Geometry check_max_pool(const ConstView& x, const Window& window, const View& out);
Geometry check_max_pool_with_indices(const ConstView& x, const Window& window, const View& out,
                                     const View& indices);
Geometry check_max_pool_with_argmax(const ConstView& x, const Window& window, const View& out,
                                    const View& argmax);
Geometry check_max_pool_grad(const ConstView& x, const ConstView& y, const ConstView& grad,
                             const Window& window, const View& out);
Geometry check_max_pool_grad_from_argmax(const ConstView& grad, const ConstView& argmax,
                                         const Shape& input_shape, const Window& window,
                                         const View& out);
Geometry check_fold(const ConstView& cols, const PerAxis<int64_t>& output_size,
                    const Window& window, const View& out);
Geometry check_unfold(const ConstView& x, const Window& window, const View& out);

}  // namespace poolfold::calls
