add_executable(poolfold_tests
  support/memory.cpp support/random_case.cpp support/reference.cpp
  edges_test.cpp named_operators_test.cpp random_test.cpp refusals_test.cpp scratch_test.cpp
  threads_test.cpp views_test.cpp)
poolfold_target(poolfold_tests)
target_include_directories(poolfold_tests PRIVATE .)
target_compile_definitions(poolfold_tests PRIVATE POOLFOLD_BENCH_DIR="${poolfold_SOURCE_DIR}/bench")
target_link_libraries(poolfold_tests PRIVATE poolfold::poolfold GTest::gtest_main)
gtest_discover_tests(poolfold_tests DISCOVERY_MODE PRE_TEST)

# Building the assertions takes far longer than running them, however they are optimised.
file(GLOB assertions *_test.cpp)
set_source_files_properties(${assertions} PROPERTIES COMPILE_OPTIONS -O0)
