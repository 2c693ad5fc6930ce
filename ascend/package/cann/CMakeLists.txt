# The custom-operator package for one chip, ASCEND_COMPUTE_UNIT.
cmake_minimum_required(VERSION 3.21)
project(poolfold_opp)

if(ASCEND_COMPUTE_UNIT STREQUAL "ascend910b")
  set(stems max_pool3_d)
elseif(ASCEND_COMPUTE_UNIT STREQUAL "ascend950")
  set(stems col2_im_v2 max_pool_v3_grad)
else()
  message(FATAL_ERROR "The chip is \"${ASCEND_COMPUTE_UNIT}\"; expected ascend910b or ascend950.")
endif()

set(vendor_name poolfold)
set(cann "$ENV{ASCEND_HOME_PATH}")
find_package(ASC REQUIRED HINTS "${cann}/compiler/tikcpp/ascendc_kernel_cmake")

file(REAL_PATH "${CMAKE_CURRENT_SOURCE_DIR}/../../.." root)
set(ascend "${root}/ascend")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_definitions(_GLIBCXX_USE_CXX11_ABI=0)  # as in CANN's own libraries
include_directories("${root}/include" "${root}/src" "${ascend}")
include_directories(SYSTEM "${cann}/include" "${cann}/include/aclnn" "${cann}/pkg_inc"
                           "${cann}/pkg_inc/base")
link_directories("${cann}/lib64")

# Sets `result` to the files that match the patterns in the folders of this chip's operators.
function(operator_files result)
  set(patterns "")
  foreach(stem IN LISTS stems)
    list(TRANSFORM ARGN PREPEND "${ascend}/${stem}/" OUTPUT_VARIABLE prefixed)
    list(APPEND patterns ${prefixed})
  endforeach()
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

file(GLOB rule_sources CONFIGURE_DEPENDS "${root}/src/core/*.cpp" "${root}/src/ops/*.cpp")
add_library(rules STATIC ${rule_sources})

# Adds a library of one of CANN's kinds to the package.
function(host_library name kind)
  npu_op_library(${name} ${kind} ${ARGN})
  set_property(TARGET ${name} APPEND PROPERTY LINK_LIBRARIES rules)
  npu_op_package_add(${vendor_name} LIBRARY ${name})
endfunction()

npu_op_package(${vendor_name} TYPE RUN CONFIG INSTALL_PATH "${CMAKE_BINARY_DIR}/")

# This also writes prototypes and ACLNN wrappers. The operators' own are built in their place.
operator_files(definitions op_host/*_def.cpp)
npu_op_code_gen(SRC ${definitions} PACKAGE ${vendor_name} OUT_DIR "${ASCEND_AUTOGEN_PATH}"
                COMPILE_OPTIONS -std=c++17 "-I${ascend}")

operator_files(inference op_host/*_infershape.cpp)
operator_files(graph op_graph/*.cpp)
operator_files(tiling op_host/*_plan.cpp op_host/*_tiling.cpp)
operator_files(prototypes op_graph/*_proto.h)
host_library(cust_op_proto GRAPH ${graph} ${inference})
host_library(cust_optiling TILING ${definitions} ${inference} ${tiling})
npu_op_package_add(${vendor_name} FILES ${prototypes} TYPE GRAPH)

# CANN compiles kernels from one folder, which must hold all that they include.
set(kernels "${CMAKE_BINARY_DIR}/op_kernel")
operator_files(kernel_sources op_kernel/*)
file(GLOB shared_sources CONFIGURE_DEPENDS "${ascend}/device/*.h" "${root}/src/simt/*")
foreach(source IN LISTS kernel_sources shared_sources)
  file(RELATIVE_PATH place "${root}" "${source}")
  string(REGEX REPLACE "^(ascend/[^/]+/op_kernel|ascend|src)/(.*)" "\\2" place "${place}")
  configure_file("${source}" "${kernels}/${place}" COPYONLY)
endforeach()
npu_op_kernel_options(ascendc_kernels ALL OPTIONS "-I${kernels}")
npu_op_kernel_library(ascendc_kernels SRC_BASE "${kernels}" TILING_LIBRARY cust_optiling)
npu_op_package_add(${vendor_name} LIBRARY ascendc_kernels)

if(ASCEND_COMPUTE_UNIT STREQUAL "ascend910b")
  set(op_api "${ascend}/max_pool3_d/op_api")
  host_library(cust_opapi ACLNN "${op_api}/aclnn_max_pool3_d.cpp")
  # Contiguous and ViewCopy are among CANN's built-in operators, which a toolkit may split up.
  find_library(built_in_operators NAMES opapi_math opapi HINTS "${cann}/lib64" REQUIRED)
  set_property(TARGET cust_opapi APPEND PROPERTY LINK_LIBRARIES "${built_in_operators}")
  npu_op_package_add(${vendor_name} FILES "${op_api}/aclnn_max_pool3_d.h" TYPE ACLNN)
else()
  find_package(nlohmann_json 3.9 REQUIRED)
  operator_files(plugins framework/*.cpp)
  host_library(cust_onnx_parsers ONNX_PLUGIN ${plugins})
  set_property(TARGET cust_onnx_parsers APPEND PROPERTY LINK_LIBRARIES nlohmann_json::nlohmann_json)
endif()
