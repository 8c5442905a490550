# Our CUDA kernels: `cuda` where there is a toolkit, and `cuda-host` everywhere.

if(LPRUN_KERNELS_ONLY)
  return()
endif()

set(host_sources
  backend.c map.c product.c quantize.c reduce.c rows.c scaled.c schedule.c slots.c stream.c teams.c)
set(kernel_sources
  copy.cu map.cu mma.cu quantize.cu reduce.cu rows.cu scaled.cu small.cu stream.cu tiles.cu)
list(TRANSFORM host_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/gpu/)

enable_language(CXX)
add_subdirectory(shim)

include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
if(with_cuda)
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  set(CMAKE_CUDA_ARCHITECTURES OFF) # named below, as CMake 3.22 does not know sm_90a
  enable_language(CUDA)

  # The runtime is linked in, so that the plug-in loads without a toolkit, and kept to itself.
  add_library(lprun-cuda-device STATIC buffers.c device.c)
  target_link_libraries(lprun-cuda-device
    PUBLIC lprun-kernels-common lprun-tensor-core CUDA::cudart_static)
  target_link_options(lprun-cuda-device INTERFACE LINKER:--exclude-libs,ALL)

  # Later devices compile the PTX of sm_89.
  add_library(lprun-cuda-kernels OBJECT ${kernel_sources})
  target_link_libraries(lprun-cuda-kernels PRIVATE lprun-kernels-common)
  target_compile_options(lprun-cuda-kernels PRIVATE -fmad=false -Xptxas=--warn-on-spills
    -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a
    -gencode=arch=compute_89,code=sm_89 -gencode=arch=compute_89,code=compute_89
    $<$<BOOL:${LPRUN_WERROR}>:-Xptxas=--warning-as-error>)
  set_target_properties(lprun-cuda-kernels PROPERTIES
    CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)

  lprun_add_plugin(cuda entry.c ${host_sources})
  target_link_libraries(cuda-plugin PRIVATE lprun-cuda-kernels lprun-cuda-device)
  set_target_properties(cuda-plugin PROPERTIES LINKER_LANGUAGE CXX)
endif()

if(NOT BUILD_TESTING)
  return()
endif()

lprun_add_unit_test(cuda-shim SOURCES tests/shim.c shim/runtime.c buffers.c device.c
  LIBRARIES lprun-cuda-shim)
target_include_directories(test-cuda-shim PRIVATE shim/include)

set(models h100 ada a100)
if(LPRUN_SANITIZE)
  set(models h100) # the others index memory in the same way
endif()
foreach(model ${models})
  set(backend --backend cuda-host,model=${model})
  lprun_add_run_test(cuda-host-${model}-quick ARGUMENTS corpus --tier quick ${backend})
  lprun_add_run_test(cuda-host-${model}-paths ARGUMENTS kernels/cuda/tests ${backend})
  lprun_add_run_test(cuda-host-${model}-standard CONFIGURATIONS Long
    ARGUMENTS corpus --exclude paddle/*-large* ${backend})
endforeach()

cmake_host_system_information(RESULT memory_mib QUERY TOTAL_PHYSICAL_MEMORY)
if(memory_mib GREATER 15000)
  lprun_add_run_test(cuda-host-far-offsets CONFIGURATIONS Long
    ARGUMENTS kernels/cuda/tests/offsets.lua --tier full --backend cuda-host)
endif()
