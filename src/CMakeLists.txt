# Geometry and checks, with no kernel: all that a back end needs from the rest of the library.
add_library(poolfold_rules OBJECT
  core/checks.cpp core/descriptor.cpp core/dtype.cpp core/operands.cpp core/overlap.cpp
  core/resolve.cpp core/strided.cpp core/strided_copy.cpp core/terms.cpp core/tile_calls.cpp
  core/tile_grid.cpp core/tile_weights.cpp core/verbose.cpp
  ops/attributes.cpp ops/col2im_v2.cpp ops/max_pool_3d.cpp ops/max_pool_v3_grad.cpp
  ops/ndc1hwc0.cpp)
poolfold_target(poolfold_rules)

add_subdirectory(cuda)
if(POOLFOLD_CUDA_ONLY)
  return()
endif()

include("${poolfold_SOURCE_DIR}/cmake/Highway.cmake")
find_package(Threads REQUIRED)

set(kernels
  cpu/average/channels.cpp cpu/average/disjoint.cpp cpu/average/global.cpp cpu/average/kernels.cpp
  cpu/average/long_windows.cpp cpu/average/narrow.cpp cpu/average/pairs.cpp
  cpu/average/sequences.cpp cpu/average/shares.cpp cpu/average/small_windows.cpp
  cpu/average/spaced.cpp cpu/average/stencil.cpp cpu/average/uneven.cpp
  cpu/direct/accumulate.cpp cpu/direct/adaptive.cpp cpu/direct/axiswise.cpp cpu/direct/bins.cpp
  cpu/direct/cascade.cpp cpu/direct/channel_gather.cpp cpu/direct/channel_scatter.cpp
  cpu/direct/channels.cpp cpu/direct/comb_fold.cpp cpu/direct/descend.cpp cpu/direct/flat.cpp
  cpu/direct/gather.cpp cpu/direct/halve.cpp cpu/direct/halve_grad.cpp cpu/direct/indices.cpp
  cpu/direct/listed.cpp cpu/direct/neighbours.cpp cpu/direct/pairs.cpp cpu/direct/patch_fold.cpp
  cpu/direct/phase_fold.cpp cpu/direct/raster.cpp cpu/direct/rolling.cpp cpu/direct/route.cpp
  cpu/direct/row_fold.cpp cpu/direct/row_gather.cpp cpu/direct/row_unfold.cpp cpu/direct/scan.cpp
  cpu/direct/scatter.cpp cpu/direct/slide.cpp cpu/direct/spaced.cpp cpu/direct/sparse.cpp
  cpu/direct/strided.cpp cpu/direct/taps.cpp cpu/direct/transposed_fold.cpp
  cpu/direct/transposed_unfold.cpp cpu/direct/unpool.cpp cpu/direct/unrolled.cpp
  cpu/simd/argmax.cpp cpu/simd/copy.cpp cpu/simd/scatter.cpp cpu/simd/selection.cpp
  cpu/simd/sum.cpp cpu/tiles/kernels.cpp)

add_library(poolfold
  $<TARGET_OBJECTS:poolfold_rules> $<TARGET_OBJECTS:poolfold_cuda_backend> ${kernels}
  api/check_indices.cpp api/dense.cpp api/functions.cpp api/info.cpp api/named_operators.cpp
  api/piece_tensor.cpp api/pieces.cpp api/run.cpp api/tiles.cpp
  cpu/implementations.cpp cpu/match_gradient.cpp cpu/plan.cpp cpu/plan_cache.cpp
  cpu/average/average.cpp cpu/average/axis_sums.cpp cpu/average/passes.cpp
  cpu/average/tile_runner.cpp
  cpu/direct/batches.cpp cpu/direct/block_tables.cpp cpu/direct/blocks.cpp cpu/direct/descent.cpp
  cpu/direct/halving.cpp cpu/direct/parts.cpp cpu/direct/row_terms.cpp cpu/direct/rows.cpp
  cpu/direct/spaced_unfold.cpp cpu/direct/tiles.cpp cpu/direct/windows.cpp
  cpu/runtime/cache_size.cpp cpu/runtime/cpu_count.cpp cpu/runtime/isa.cpp cpu/runtime/parallel.cpp
  cpu/runtime/thread_count.cpp cpu/runtime/thread_pool.cpp
  cpu/scalar/accumulate.cpp cpu/scalar/average.cpp cpu/scalar/indices.cpp cpu/scalar/pool.cpp
  cpu/scalar/pool_separably.cpp cpu/scalar/separable.cpp cpu/scalar/unfold.cpp
  cpu/simd/transfers.cpp
  cpu/tiled/builder.cpp cpu/tiled/footprint.cpp cpu/tiled/nest.cpp cpu/tiled/overlap_add.cpp
  cpu/tiled/phases.cpp cpu/tiled/pooling.cpp cpu/tiled/run.cpp cpu/tiled/scatter.cpp
  cpu/tiled/stages.cpp cpu/tiled/stencil.cpp cpu/tiled/tiled.cpp cpu/tiled/tiling.cpp
  cpu/tiled/unfold.cpp
  cpu/tiles/blender.cpp cpu/tiles/copies.cpp cpu/tiles/pass.cpp cpu/tiles/weights.cpp)
add_library(poolfold::poolfold ALIAS poolfold)
poolfold_target(poolfold)
target_include_directories(poolfold PUBLIC "$<BUILD_INTERFACE:${poolfold_SOURCE_DIR}/include>")
target_include_directories(poolfold SYSTEM PRIVATE "${POOLFOLD_HIGHWAY_INCLUDE}")
target_compile_features(poolfold PUBLIC cxx_std_17)
target_link_libraries(poolfold PRIVATE Threads::Threads)
if(BUILD_SHARED_LIBS)
  # The functions, methods, type information and virtual tables of namespace poolfold.
  poolfold_export_only(poolfold _ZN8poolfold* _ZNK8poolfold* _ZT?N8poolfold*)
endif()
if(POOLFOLD_CUDA)
  target_link_libraries(poolfold PRIVATE CUDA::cudart_static)
endif()
# The kernels are vectorised by hand. Of -O3 they need only their fixed loops unrolled; the rest
# would triple the build time.
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS
  "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release,RelWithDebInfo>>:-O2;-fpeel-loops>")
# A fused multiply-add would round a weighted sum differently on some instruction sets.
set_property(SOURCE cpu/tiles/kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)
if(POOLFOLD_SANITIZE MATCHES address)
  # The same checks as calls, which unrolled kernels take a third less time to compile. Without
  # __OPTIMIZE__, Highway forces no inlining, which halves the rest.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS
    "$<$<CXX_COMPILER_ID:Clang>:-fsanitize-address-outline-instrumentation;-U__OPTIMIZE__>")
endif()
set_source_files_properties(api/info.cpp PROPERTIES
  COMPILE_DEFINITIONS POOLFOLD_VERSION="${poolfold_VERSION}")

if(NOT SKBUILD)
  include("${poolfold_SOURCE_DIR}/cmake/Install.cmake")
endif()
