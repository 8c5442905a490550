# The cpu kernels with one seeded fault, or with another right order of summation.

add_library(lprun-scalar STATIC scalar.c rows.c variant.c)
target_link_libraries(lprun-scalar PUBLIC lprun-kernels-common)

lprun_add_plugin(faulty plugin.c scaling.c quantization.c scaled_product.c
  orders.c functions.c row_orders.c scaling_orders.c
  faults/bounds.c faults/formulas.c faults/history.c faults/layout.c faults/norms.c faults/paths.c
  faults/range.c faults/rounding.c faults/scales.c faults/size.c faults/softmax.c faults/sums.c
  faults/unchecked.c)
target_link_libraries(faulty-plugin PRIVATE lprun-delegate lprun-scalar)
add_dependencies(faulty-plugin cpu-plugin)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
