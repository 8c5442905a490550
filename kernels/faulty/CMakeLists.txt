# The cpu kernels with one seeded fault, or with another right order of summation.

add_library(lprun-scalar STATIC scalar.c rows.c variant.c)
target_link_libraries(lprun-scalar PUBLIC lprun-kernels-common)

lprun_add_plugin(faulty orders.c plugin.c
  faults/bounds.c faults/history.c faults/layout.c faults/paths.c faults/range.c faults/rounding.c
  faults/size.c faults/sums.c faults/unchecked.c)
target_sources(faulty-plugin PRIVATE functions.c faults/formulas.c)
target_sources(faulty-plugin PRIVATE row_orders.c faults/softmax.c faults/norms.c)
target_sources(faulty-plugin PRIVATE scaling.c scaling_orders.c faults/scales.c)
target_link_libraries(faulty-plugin PRIVATE lprun-delegate lprun-scalar)
add_dependencies(faulty-plugin cpu-plugin)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
