add_library(lprun-cuda-formats STATIC formats.c)
target_link_libraries(lprun-cuda-formats PUBLIC lprun-kernels-common)
