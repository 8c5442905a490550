# `cuda-host`: the sources of `cuda`, built by the host compilers against a stand-in for the GPU.

# It has no runtime.c, which each user builds against its own cuda_runtime_api.h.
add_library(lprun-cuda-shim STATIC block.c copies.c instructions.c)
target_link_libraries(lprun-cuda-shim PUBLIC lprun-kernels-common lprun-tensor-core)

lprun_add_plugin(cuda-host entry.c runtime.c ../buffers.c ../device.c
  ${host_sources} ${kernel_sources})
target_include_directories(cuda-host-plugin PRIVATE include)
target_link_libraries(cuda-host-plugin PRIVATE lprun-cuda-shim)
set_target_properties(cuda-host-plugin PROPERTIES
  CXX_STANDARD 17 CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX
  COMPILE_OPTIONS "-O2;-fno-strict-aliasing;-fno-exceptions;-Wno-unknown-pragmas")
