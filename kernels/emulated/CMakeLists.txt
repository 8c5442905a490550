# The tensor-core model, and the plug-in that multiplies matrices on it.

add_library(lprun-tensor-core STATIC tensor_core.c)
target_include_directories(lprun-tensor-core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(lprun-tensor-core PUBLIC m)

lprun_add_plugin(emulated backend.c product.c)
target_link_libraries(emulated-plugin PRIVATE lprun-tensor-core lprun-cuda-formats OpenMP::OpenMP_C)

if(NOT BUILD_TESTING)
  return()
endif()

set(LPRUN_TENSOR_CORE_RECORDINGS ${PROJECT_SOURCE_DIR}/../shared/tensor-cores
  CACHE PATH "Dot products recorded on real GPUs; their test is skipped without them")
lprun_add_unit_test(tensor-core SOURCES tests/tensor_core.c LIBRARIES lprun-tensor-core)
lprun_add_unit_test(tensor-core-recordings SOURCES tests/recordings.c LIBRARIES lprun-tensor-core
  ARGUMENTS ${LPRUN_TENSOR_CORE_RECORDINGS})
set_tests_properties(tensor-core-recordings PROPERTIES SKIP_RETURN_CODE 77)
