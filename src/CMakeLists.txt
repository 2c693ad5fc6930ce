# Geometry and checks, with no kernel: all that a back end needs from the rest of the library.
add_library(poolfold_rules OBJECT
  core/checks.cpp core/dtype.cpp core/operands.cpp core/overlap.cpp core/resolve.cpp
  core/strided.cpp
  ops/attributes.cpp ops/calls.cpp ops/col2im_v2.cpp ops/max_pool_3d.cpp ops/max_pool_v3_grad.cpp
  ops/ndc1hwc0.cpp)
poolfold_target(poolfold_rules)

include("${poolfold_SOURCE_DIR}/cmake/Highway.cmake")
find_package(Threads REQUIRED)

add_library(poolfold
  $<TARGET_OBJECTS:poolfold_rules>
  api/dense.cpp api/functions.cpp api/info.cpp api/named_operators.cpp api/run.cpp
  cpu/backend.cpp
  cpu/runtime/isa.cpp cpu/runtime/parallel.cpp cpu/runtime/thread_count.cpp
  cpu/runtime/thread_pool.cpp
  cpu/scalar/accumulate.cpp cpu/scalar/pool.cpp cpu/scalar/unfold.cpp)
add_library(poolfold::poolfold ALIAS poolfold)
poolfold_target(poolfold)
target_include_directories(poolfold PUBLIC "$<BUILD_INTERFACE:${poolfold_SOURCE_DIR}/include>")
target_include_directories(poolfold SYSTEM PRIVATE "${POOLFOLD_HIGHWAY_INCLUDE}")
target_compile_features(poolfold PUBLIC cxx_std_17)
target_link_libraries(poolfold PRIVATE Threads::Threads)
set_source_files_properties(api/info.cpp PROPERTIES
  COMPILE_DEFINITIONS POOLFOLD_VERSION="${poolfold_VERSION}")

if(NOT SKBUILD)
  include("${poolfold_SOURCE_DIR}/cmake/Install.cmake")
endif()
