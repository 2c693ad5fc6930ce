#include "named_operators/backends.hpp"

namespace poolfold::python {
namespace {

constexpr Backend kCpu = {
    "cpu",
    // Its sums always run in one order.
    [](const ConstView& orig_input, const ConstView& orig_output, const ConstView& grad,
       const ops::MaxPoolV3GradAttrs& attrs, bool /*deterministic*/,
       const View& out) { ops::max_pool_v3_grad(orig_input, orig_output, grad, attrs, out); },
    [](const ConstView& x, const ops::MaxPool3DAttrs& attrs, const View& out) {
      ops::max_pool_3d(x, attrs, out);
    },
    [](const ConstView& x, const ops::Col2ImV2Attrs& attrs, const View& out) {
      ops::col2im_v2(x, attrs, out);
    },
};

constexpr const Backend* kBackends[] = {&kCpu, &kAscendModel};

}  // namespace

const Backend& find_backend(const Checks& checks, const std::string& name) {
  std::string names;
  for (const Backend* backend : kBackends) {
    if (name == backend->name) return *backend;
    names += (names.empty() ? "" : " or ") + quote(backend->name);
  }
  checks.refuse("backend", quote(name), names);
}

}  // namespace poolfold::python
