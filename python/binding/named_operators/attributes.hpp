// The attributes of the named operators, each from a tuple in the order of its Python signature.
#pragma once

#include "conversion/arguments.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::python {

inline ops::MaxPoolV3GradAttrs max_pool_v3_grad_attrs(const Checks& checks,
                                                      const nb::tuple& values) {
  return {Argument(checks, "ksize", values[0]).integers(),
          Argument(checks, "strides", values[1]).integers(),
          Argument(checks, "padding_mode", values[2]).word(),
          Argument(checks, "pads", values[3]).integers(),
          Argument(checks, "data_format", values[4]).word(),
          Argument(checks, "global_pooling", values[5]).flag(),
          Argument(checks, "ceil_mode", values[6]).flag()};
}

inline ops::MaxPool3DAttrs max_pool_3d_attrs(const Checks& checks, const nb::tuple& values) {
  ops::MaxPool3DAttrs attrs{Argument(checks, "ksize", values[0]).integers(),
                            Argument(checks, "strides", values[1]).integers(),
                            Argument(checks, "padding", values[2]).word(),
                            Argument(checks, "pads", values[3]).integers(),
                            Argument(checks, "dilation", values[4]).integers(),
                            Argument(checks, "ceil_mode", values[5]).flag(),
                            Argument(checks, "data_format", values[6]).word()};
  if (!values[7].is_none()) attrs.out_format = Argument(checks, "out_format", values[7]).word();
  return attrs;
}

inline ops::Col2ImV2Attrs col2im_v2_attrs(const Checks& checks, const nb::tuple& values) {
  return {Argument(checks, "output_size", values[0]).integers(),
          Argument(checks, "kernel_size", values[1]).integers(),
          Argument(checks, "dilation", values[2]).integers(),
          Argument(checks, "padding", values[3]).integers(),
          Argument(checks, "stride", values[4]).integers()};
}

}  // namespace poolfold::python
