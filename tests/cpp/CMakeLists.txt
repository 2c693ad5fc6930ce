add_library(poolfold_test_support STATIC support/calls.cpp support/sound_geometry.cpp)
poolfold_target(poolfold_test_support)
target_link_libraries(poolfold_test_support PUBLIC poolfold_reference poolfold::poolfold)

function(poolfold_tests name)
  add_executable(${name} ${ARGN})
  poolfold_target(${name})
  target_link_libraries(${name} PRIVATE poolfold_test_support GTest::gtest_main)
  target_include_directories(${name} PRIVATE "${poolfold_SOURCE_DIR}/bench")
  target_compile_definitions(${name} PRIVATE POOLFOLD_BENCH_DIR="${poolfold_SOURCE_DIR}/bench")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

poolfold_tests(poolfold_tests
  averages_test.cpp axiswise_test.cpp edges_test.cpp huge_test.cpp implementations_test.cpp
  named_operators_test.cpp parts_test.cpp pieces_test.cpp planner_test.cpp
  properties_test.cpp random_test.cpp refusals_test.cpp released_interface_test.cpp
  rolling_test.cpp tiles_test.cpp views_test.cpp wide_pixels_test.cpp)
poolfold_tests(poolfold_thread_tests cache_size_test.cpp cpu_count_test.cpp threads_test.cpp)

# A child that is forked while another thread initialises a static would wait for its lock forever.
# CUDA is exempt, as it serves no forked child.
if(NOT POOLFOLD_CUDA)
  add_test(NAME no_static_is_initialised_under_a_lock
           COMMAND "${CMAKE_NM}" --print-file-name --undefined-only $<TARGET_FILE:poolfold>)
  set_tests_properties(no_static_is_initialised_under_a_lock PROPERTIES
    FAIL_REGULAR_EXPRESSION __cxa_guard_acquire)
endif()

# Apart, because they replace operator new.
poolfold_tests(poolfold_memory_tests allocation_test.cpp scratch_test.cpp support/heap.cpp)

add_executable(poolfold_example "${poolfold_SOURCE_DIR}/examples/own_threads.cpp")
poolfold_target(poolfold_example)
target_link_libraries(poolfold_example PRIVATE poolfold::poolfold)
add_test(NAME example COMMAND poolfold_example)
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION
  "back into the image\n49152 windows send back a gradient of 49152\n$")

# Building the assertions takes far longer than running them, however they are optimised.
file(GLOB assertions *_test.cpp)
set_source_files_properties(${assertions} PROPERTIES COMPILE_OPTIONS -O0)
