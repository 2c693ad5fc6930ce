find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  binding/arguments.cpp binding/ascend.cpp binding/backends.cpp binding/call.cpp binding/dlpack.cpp
  binding/functions.cpp binding/module.cpp binding/numpy.cpp binding/ops.cpp
  binding/argmax_indices.cpp binding/torch.cpp binding/torch_threads.cpp
  binding/cuda_arguments.cpp binding/cuda_launches.cpp)
poolfold_target(_core)
target_compile_definitions(_core PRIVATE POOLFOLD_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE poolfold::poolfold poolfold_ascend_model)
poolfold_export_only(_core PyInit__core)

# The benchmark's memory floor and its workloads.
set(bench "${poolfold_SOURCE_DIR}/bench")
target_sources(_core PRIVATE binding/floor.cpp "${bench}/floor.cpp")
target_include_directories(_core PRIVATE "${bench}")
target_include_directories(_core SYSTEM PRIVATE "${POOLFOLD_HIGHWAY_INCLUDE}")
install(FILES "${bench}/workloads.csv" "${bench}/more_workloads.csv"
        DESTINATION poolfold/_bench COMPONENT python)

install(TARGETS _core LIBRARY DESTINATION poolfold COMPONENT python)
