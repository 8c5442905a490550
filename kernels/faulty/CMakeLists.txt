# The cpu kernels with one seeded fault, or with another right order of summation.

add_library(lprun-delegate STATIC delegate.c)
target_link_libraries(lprun-delegate PUBLIC lprun-kernels-common ${CMAKE_DL_LIBS})

lprun_add_plugin(faulty orders.c plugin.c scalar.c variant.c
  faults/bounds.c faults/history.c faults/layout.c faults/paths.c faults/range.c faults/rounding.c
  faults/size.c faults/sums.c faults/unchecked.c)
target_link_libraries(faulty-plugin PRIVATE lprun-delegate lprun-cuda-formats)
add_dependencies(faulty-plugin cpu-plugin)
