# Measures the corpus: it catches every fault, passes every right order, and zeros never pass it.

set(lprun ${PROJECT_BINARY_DIR}/bin/lprun)

function(lprun_add_script_test name script)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -DLPRUN=${lprun} "${ARGV2}" -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

include(table.cmake)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.txt)
foreach(fault IN LISTS faults)
  lprun_add_script_test(fault-${fault} catch.cmake -DFAULT=${fault})
endforeach()

# Right variants, in the plug-in's order, each on the cases of the operators that it changes.
function(add_orders names)
  set(orders ${orders} ${names} PARENT_SCOPE)
  foreach(order IN LISTS names)
    set(arguments ${ARGN} --backend faulty,order=${order})
    lprun_add_run_test(order-${order} ARGUMENTS ${arguments} --tier quick)
    lprun_add_run_test(order-${order}-standard CONFIGURATIONS Long ARGUMENTS ${arguments})
  endforeach()
endfunction()
add_orders("sequential;reversed;pairwise;lanes;split-k;unfused;f64;reciprocal-mean"
  corpus --exclude paddle/*-large* --exclude cast/* --exclude activation/* --exclude quantization/*
  --exclude normalization/*)
add_orders(libm corpus/activation corpus/memory/pointwise.lua)
add_orders("two-pass-rows;streaming-rows;merged-rows" corpus/normalization)
add_orders("scaled-blocks;scaled-operands;folded-scales"
  corpus/quantization corpus/linalg/gemm.lua corpus/linalg/scaled.lua corpus/linalg/scaled-shapes.lua)
lprun_add_script_test(faults-are-listed listed.cmake "-DORDERS=${orders}")

# These two judge other back ends, so they stay out of the folder that `--backend NAME` searches.
foreach(judge zeros customary)
  add_library(test-${judge} MODULE ${judge}.c)
  target_link_libraries(test-${judge} PRIVATE lprun-delegate)
  add_dependencies(test-${judge} faulty-plugin)
endforeach()
file(RELATIVE_PATH plugins ${CMAKE_CURRENT_BINARY_DIR} ${LPRUN_PLUGIN_DIR})
target_compile_definitions(test-zeros PRIVATE LP_CPU_PLUGIN="${plugins}/cpu.so")
target_link_libraries(test-zeros PRIVATE lprun-interp)
target_compile_definitions(test-customary PRIVATE LP_FAULTY_PLUGIN="${plugins}/faulty.so")
target_link_libraries(test-customary PRIVATE lprun-scalar)

set(zeros --backend $<TARGET_FILE:test-zeros>)
lprun_add_run_test(zeros-never-pass ARGUMENTS corpus --tier quick --exclude *large* ${zeros})
lprun_add_run_test(zeros-never-pass-standard CONFIGURATIONS Long ARGUMENTS corpus --exclude *large* ${zeros})
# Paddle casts values below 1 to integers, so there the exact results are zero.
lprun_add_run_test(zeros-never-pass-large CONFIGURATIONS Long
  ARGUMENTS corpus --filter *large* --exclude paddle/fp8-cast:widen-large:dtype=i* ${zeros})
lprun_add_run_test(zeros-find-loose-cases ARGUMENTS ${CMAKE_CURRENT_SOURCE_DIR}/loose.lua ${zeros})
set_tests_properties(zeros-never-pass zeros-never-pass-standard zeros-never-pass-large PROPERTIES
  PASS_REGULAR_EXPRESSION "\n0 passed, 0 failed, [1-9]")
set_tests_properties(zeros-find-loose-cases PROPERTIES
  PASS_REGULAR_EXPRESSION "zeros would pass.*\n1 passed, 3 failed")

add_custom_target(measure-customary USES_TERMINAL DEPENDS lprun test-customary
  COMMAND ${CMAKE_COMMAND} -DLPRUN=${lprun} -DCUSTOMARY=$<TARGET_FILE:test-customary>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/measure.cmake)
