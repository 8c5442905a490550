# cuBLASLt as a back end.

include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
if(NOT with_cuda OR NOT TARGET CUDA::cublasLt)
  return()
endif()

lprun_add_plugin(cublas backend.c gemm.c scaling.c)
target_compile_definitions(cublas-plugin PRIVATE LPRUN_CUBLAS_NAME="cublas")
target_link_libraries(cublas-plugin PRIVATE lprun-cuda-device CUDA::cublasLt ${CMAKE_DL_LIBS})

if(NOT BUILD_TESTING)
  return()
endif()

# The same code without a GPU: the shim's runtime, built against NVIDIA's headers, and a stand-in.
add_library(cublas-stand-in-plugin MODULE backend.c gemm.c scaling.c tests/stand_in.c
  ../../cuda/buffers.c ../../cuda/device.c ../../cuda/shim/runtime.c)
target_compile_definitions(cublas-stand-in-plugin PRIVATE LPRUN_CUBLAS_NAME="cublas-stand-in")
target_link_libraries(cublas-stand-in-plugin PRIVATE lprun-cuda-shim CUDA::cublasLt ${CMAKE_DL_LIBS})
set_target_properties(cublas-stand-in-plugin PROPERTIES OUTPUT_NAME cublas-stand-in PREFIX "")
set(stand_in $<TARGET_FILE:cublas-stand-in-plugin>)
lprun_add_run_test(cublas-stand-in ARGUMENTS corpus/linalg corpus/paddle/bmm.lua --tier quick
  --backend ${stand_in})
lprun_add_run_test(cublas-stand-in-layouts ARGUMENTS kernels/vendors/cublas/tests/layouts.lua
  --backend ${stand_in})
lprun_add_run_test(cublas-stand-in-fast ARGUMENTS kernels/vendors/cublas/tests/layouts.lua
  --filter result=bf16 --backend ${stand_in},fast-accumulation=on)
set_tests_properties(cublas-stand-in-layouts cublas-stand-in-fast PROPERTIES
  PASS_REGULAR_EXPRESSION "passed, 0 failed, 0 skipped")
lprun_add_run_test(cublas-stand-in-bias ARGUMENTS kernels/vendors/cublas/tests/bias.lua
  --backend ${stand_in})
set_tests_properties(cublas-stand-in-bias PROPERTIES
  PASS_REGULAR_EXPRESSION "\n1 passed, 0 failed, 2 skipped")
