add_executable(poolfold_fuzzer aclnn.cpp entry.cpp general_functions.cpp named_operators.cpp
  tiles.cpp)
poolfold_target(poolfold_fuzzer)
target_include_directories(poolfold_fuzzer PRIVATE ../ascend/glue)
target_link_libraries(poolfold_fuzzer PRIVATE
  poolfold_test_support poolfold_ascend_model poolfold::acl -fsanitize=fuzzer)

# Coverage of the checks and the planners guides it. That of the kernels would only slow it down.
foreach(target poolfold poolfold_rules poolfold_ascend_tiling poolfold_acl poolfold_fuzzer)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
file(GLOB kernels "${poolfold_SOURCE_DIR}/src/cpu/simd/*.cpp")
set_property(SOURCE ${kernels} TARGET_DIRECTORY poolfold
             APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

add_test(NAME fuzzer COMMAND poolfold_fuzzer -seed=1 -runs=30000 -timeout=60 -len_control=0
                             -max_len=128 -verbosity=0)
