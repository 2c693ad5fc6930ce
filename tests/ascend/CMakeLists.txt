add_executable(ascend_model_test
  model/ascend_c_test.cpp model/estimate_test.cpp model/simt_test.cpp model/source_test.cpp)
target_compile_definitions(ascend_model_test PRIVATE POOLFOLD_SOURCE_DIR="${poolfold_SOURCE_DIR}")

add_executable(ascend_kernels_test
  kernels/col2im_v2_test.cpp kernels/huge_tensors_test.cpp kernels/max_pool_3d_calls_test.cpp
  kernels/max_pool_3d_test.cpp kernels/max_pool_v3_grad_test.cpp kernels/tiling_test.cpp)
target_link_libraries(ascend_kernels_test PRIVATE poolfold::poolfold)

foreach(test ascend_model_test ascend_kernels_test)
  poolfold_target(${test})
  target_include_directories(${test} PRIVATE "${poolfold_SOURCE_DIR}/ascend/model/include"
                                             "${poolfold_SOURCE_DIR}/bench")
  target_compile_options(${test} PRIVATE -O1)  # the time goes into the libraries
  target_link_libraries(${test} PRIVATE poolfold_ascend_model GTest::gtest_main)
  gtest_discover_tests(${test} DISCOVERY_MODE PRE_TEST)
endforeach()

# The targets that docs/ascend-estimates.txt shows as met. tests/install holds all its figures to a run.
set(late "[^\n]*MISSED time")
set(quick "(c3d_pool1|unet3d_down|slowfast_stem|i3d_inception|i3d_deep|dilated3d) +float")
set(failure "${quick}${late}|MISSED lanes")
set(failure_40 "${failure}|resnet3d_stem +float${late}")
set(failure_48 "${failure}|resnet3d_stem +float32${late}| float[0-9]+[^\n]*MISSED bursts")
foreach(cores 40 48)
  add_test(NAME ascend_counts_${cores}
           COMMAND ascend_counts "${poolfold_SOURCE_DIR}/bench/workloads.csv" ${cores})
  set_tests_properties(ascend_counts_${cores} PROPERTIES PASS_REGULAR_EXPRESSION "rows miss a target"
                       FAIL_REGULAR_EXPRESSION "${failure_${cores}}")
endforeach()

add_subdirectory(glue)
