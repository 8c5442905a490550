# Finds the CUDA toolkit, which is optional. Sets `with_cuda` if the build is to use it.

set(least_cuda_version 12.4) # the first with fp8 mma.sync
set(with_cuda OFF)
if(LPRUN_KERNELS_ONLY OR LPRUN_SANITIZE OR (DEFINED LPRUN_CUDA AND NOT LPRUN_CUDA))
  return()
endif()

find_package(CUDAToolkit ${least_cuda_version} QUIET)
if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(with_cuda ON)
elseif(LPRUN_CUDA)
  message(FATAL_ERROR "LPRUN_CUDA needs nvcc ${least_cuda_version} or later")
else()
  return()
endif()
option(LPRUN_CUDA "Build the cuda and cublas back ends" ON)
