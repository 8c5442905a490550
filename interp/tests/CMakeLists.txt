add_library(interp-fixture STATIC oracle.c fixture.c samples.c)
target_link_libraries(interp-fixture PUBLIC lprun-interp PkgConfig::cmocka)

foreach(name formats rounding pointwise sum_rule verdicts fast_equals_plain right_sums right_steps
             fast_paths activations curves screen)
  string(REPLACE _ - test interp-${name})
  lprun_add_unit_test(${test} SOURCES ${name}.c LIBRARIES interp-fixture)
endforeach()

# The linker lets this test count calls of the plain definitions, and make GEMM lie.
target_link_options(test-interp-fast-paths PRIVATE
  LINKER:--wrap=lp_plain_sum,--wrap=lp_plain_pointwise,--wrap=lp_plain_is_settled
  LINKER:--wrap=lp_strips_multiply)

lprun_add_unit_test(interp-hard-sums SOURCES hard_sums.c LIBRARIES interp-fixture)
target_link_options(test-interp-hard-sums PRIVATE LINKER:--wrap=lp_plain_sum)

add_test(NAME interp-fast-equals-plain-long COMMAND test-interp-fast-equals-plain CONFIGURATIONS Long)
set_tests_properties(interp-fast-equals-plain-long PROPERTIES ENVIRONMENT LPRUN_TEST_ROUNDS=25)
add_subdirectory(outside)

add_library(row-fixture STATIC row_calls.c row_kernels.c)
target_link_libraries(row-fixture PUBLIC interp-fixture)
foreach(name rows rows_fast rows_estimates own_formats)
  string(REPLACE _ - test interp-${name})
  lprun_add_unit_test(${test} SOURCES ${name}.c LIBRARIES row-fixture)
  add_test(NAME ${test}-long COMMAND test-${test} CONFIGURATIONS Long)
  set_tests_properties(${test}-long PROPERTIES ENVIRONMENT LPRUN_TEST_ROUNDS=25)
endforeach()
target_link_options(test-interp-rows-fast PRIVATE LINKER:--wrap=lp_plain_element,--wrap=lp_tile_exp)
lprun_add_run_test(interp-far-logits ARGUMENTS interp/tests/far_logits.lua --backend cpu)

lprun_add_unit_test(interp-scaling SOURCES scaling.c scaling_kernels.c LIBRARIES interp-fixture)
add_test(NAME interp-scaling-long COMMAND test-interp-scaling CONFIGURATIONS Long)
set_tests_properties(interp-scaling-long PROPERTIES ENVIRONMENT LPRUN_TEST_ROUNDS=25)
lprun_add_unit_test(interp-scaling-ends SOURCES scaling_ends.c LIBRARIES interp-fixture)
lprun_add_unit_test(interp-scaling-fast SOURCES scaling_fast.c scaling_kernels.c LIBRARIES interp-fixture)
target_link_options(test-interp-scaling-fast PRIVATE LINKER:--wrap=lp_plain_element,--wrap=lp_flush_limit)
