# Geometry and checks, with no kernel: all that a back end needs from the rest of the library.
add_library(poolfold_rules OBJECT
  core/checks.cpp core/dtype.cpp core/operands.cpp core/overlap.cpp core/resolve.cpp
  core/strided.cpp
  ops/attributes.cpp ops/col2im_v2.cpp ops/max_pool_3d.cpp ops/max_pool_v3_grad.cpp
  ops/ndc1hwc0.cpp)
poolfold_target(poolfold_rules)
