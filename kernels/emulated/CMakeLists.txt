# The tensor-core model, and the plug-in that multiplies matrices on it.

add_library(lprun-tensor-core STATIC profile.c tensor_core.c)
target_include_directories(lprun-tensor-core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(lprun-tensor-core PUBLIC m)

lprun_add_plugin(emulated backend.c product.c)
target_link_libraries(emulated-plugin PRIVATE lprun-tensor-core lprun-kernels-common lprun-delegate
  OpenMP::OpenMP_C)
add_dependencies(emulated-plugin cpu-plugin)

if(NOT BUILD_TESTING)
  return()
endif()

set(LPRUN_TENSOR_CORE_RECORDINGS ${PROJECT_SOURCE_DIR}/../shared/tensor-cores
  CACHE PATH "Dot products recorded on real GPUs; their test is skipped without them")
lprun_add_unit_test(tensor-core SOURCES tests/tensor_core.c LIBRARIES lprun-tensor-core)
lprun_add_unit_test(tensor-core-recordings SOURCES tests/recordings.c LIBRARIES lprun-tensor-core
  ARGUMENTS ${LPRUN_TENSOR_CORE_RECORDINGS})
set_tests_properties(tensor-core-recordings PROPERTIES SKIP_RETURN_CODE 77)

# Scaled products add the same f32 steps to every unit, so their standard tier waits for test-long.
set(scaled corpus/linalg/gemm.lua corpus/linalg/scaled.lua corpus/linalg/scaled-shapes.lua)
set(products corpus/linalg corpus/paddle/bmm.lua corpus/paddle/fp8-matmul.lua --tier ${LPRUN_TEST_TIER}
  --exclude linalg/gemm:* --exclude linalg/scaled*)
foreach(unit v100 a100 ada h100 b200)
  set(backend --backend emulated,unit=${unit},rest=skip)
  lprun_add_run_test(emulated-${unit} ARGUMENTS ${products} ${backend})
  lprun_add_run_test(emulated-${unit}-scaled CONFIGURATIONS Long ARGUMENTS ${scaled} ${backend})
endforeach()
lprun_add_run_test(emulated-scaled-quick ARGUMENTS ${scaled} --tier quick --backend emulated,rest=skip)
lprun_add_run_test(emulated-h100-mma-sync
  ARGUMENTS ${products} --backend emulated,unit=h100,fp8=mma.sync,rest=skip)

# Witnesses must catch the H100's 14-bit sums once it stops declaring them, and spare the B200's.
set(strict_fp8 corpus/linalg/witnesses.lua --filter dtype=e4m3fn --profile strict)
lprun_add_run_test(emulated-h100-fails-strict ARGUMENTS ${strict_fp8} --backend emulated,unit=h100)
set_tests_properties(emulated-h100-fails-strict PROPERTIES
  PASS_REGULAR_EXPRESSION "wrong value.*passed, [1-9][0-9]* failed")
lprun_add_run_test(emulated-b200-passes-strict ARGUMENTS ${strict_fp8} --backend emulated,unit=b200)
