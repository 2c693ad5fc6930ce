find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI takes effect only in a wheel that asks for it, with wheel.py-api, and FREE_THREADED only
# on such a Python.
nanobind_add_module(_core STABLE_ABI FREE_THREADED NOMINSIZE NB_SUPPRESS_WARNINGS
  binding/module.cpp binding/functions.cpp binding/tiles.cpp
  binding/conversion/arguments.cpp binding/conversion/call.cpp binding/conversion/dlpack.cpp
  binding/conversion/numpy.cpp binding/conversion/request.cpp
  binding/named_operators/ascend.cpp binding/named_operators/operators.cpp
  binding/tensors/call_key.cpp binding/tensors/cpu.cpp binding/tensors/cuda.cpp
  binding/tensors/cuda_tiles.cpp binding/tensors/describe.cpp binding/tensors/eager.cpp
  binding/tensors/torch_threads.cpp binding/tensors/view.cpp)
poolfold_target(_core)
target_include_directories(_core PRIVATE binding)
target_compile_definitions(_core PRIVATE POOLFOLD_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE poolfold::poolfold poolfold_ascend_model)
poolfold_export_only(_core PyInit__core)

# The benchmark's memory floor and its workloads.
set(bench "${poolfold_SOURCE_DIR}/bench")
target_sources(_core PRIVATE binding/floor.cpp)
target_include_directories(_core SYSTEM PRIVATE "${POOLFOLD_HIGHWAY_INCLUDE}")
install(FILES "${bench}/workloads.csv" "${bench}/more_workloads.csv"
              "${bench}/average_workloads.csv"
        DESTINATION poolfold/_bench COMPONENT python)

install(TARGETS _core LIBRARY DESTINATION poolfold COMPONENT python)
