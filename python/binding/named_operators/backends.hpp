// Where a named operator runs: the values of its `backend` argument.
#pragma once

#include <string>

#include "core/checks.hpp"
#include "poolfold/ops.hpp"

namespace poolfold::python {

// The functions run without the GIL and take any view that the library's own do.
struct Backend {
  const char* name;
  void (*max_pool_v3_grad)(const ConstView& orig_input, const ConstView& orig_output,
                           const ConstView& grad, const ops::MaxPoolV3GradAttrs& attrs,
                           bool deterministic, const View& out);
  void (*max_pool_3d)(const ConstView& x, const ops::MaxPool3DAttrs& attrs, const View& out);
  void (*col2im_v2)(const ConstView& x, const ops::Col2ImV2Attrs& attrs, const View& out);
};

extern const Backend kAscendModel;

const Backend& find_backend(const Checks& checks, const std::string& name);

}  // namespace poolfold::python
