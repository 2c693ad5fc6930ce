cmake_minimum_required(VERSION 3.21)
project(poolfold VERSION 0.2.0 LANGUAGES CXX)

option(POOLFOLD_TESTS "Build the C++ tests" OFF)
option(POOLFOLD_ASCEND_MODEL "Build the Ascend kernels on their CPU model" OFF)
option(POOLFOLD_ASCEND_PACKAGE "Build the custom-operator package; needs CANN" OFF)
option(POOLFOLD_CUDA "Build the CUDA back end; needs nvcc" OFF)
option(POOLFOLD_CUDA_ONLY "Build only the checks of the CUDA back end, which need no Highway" OFF)
option(POOLFOLD_WERROR "Treat compiler warnings as errors" OFF)
set(POOLFOLD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(POOLFOLD_ONNXRUNTIME OFF CACHE STRING "Build the execution provider: ON, OFF or AUTO")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(POOLFOLD_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${POOLFOLD_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${POOLFOLD_SANITIZE})
endif()

# Gives one of the project's own targets its warnings and the internal headers.
function(poolfold_target target)
  target_include_directories(${target} PRIVATE "${poolfold_SOURCE_DIR}/include"
                                               "${poolfold_SOURCE_DIR}/src")
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;$<$<BOOL:${POOLFOLD_WERROR}>:-Werror>>")
endfunction()

include(cmake/Exports.cmake)

if(POOLFOLD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
endif()

if(POOLFOLD_CUDA)
  include(cmake/Cuda.cmake)
endif()

add_subdirectory(src)

if(POOLFOLD_ASCEND_MODEL)
  add_subdirectory(ascend)
endif()
if(POOLFOLD_ASCEND_PACKAGE)
  add_subdirectory(ascend/package)
endif()

if(SKBUILD)
  add_subdirectory(python)
endif()
if(POOLFOLD_ONNXRUNTIME)
  add_subdirectory(onnxruntime)
endif()

if(POOLFOLD_TESTS OR POOLFOLD_CUDA_ONLY)
  add_subdirectory(tests)
endif()
