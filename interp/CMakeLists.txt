pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr gmp)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
find_library(SLEEF_LIBRARY sleefgnuabi REQUIRED)

add_library(lprun-interp STATIC
  format_names.c
  format.c round.c view.c allowed.c text.c operator.c profile.c plan.c doubt.c judge.c reference.c
  operators/loops.c operators/cast.c operators/arithmetic.c operators/clip.c operators/reduction.c
  operators/activation.c operators/maximum.c operators/selection.c operators/stochastic.c
  plain/curve.c fast/curve.c
  operators/product.c
  plain/exact.c plain/result.c plain/pointwise.c plain/terms.c plain/sum.c
  fast/tile.c fast/pointwise.c fast/sums.c fast/shifts.c fast/lanes.c fast/product.c
  fast/functions.c survey.c)
target_sources(lprun-interp PRIVATE
  blocks.c operators/formats.c operators/quantization.c plain/steps.c plain/quantization.c
  fast/operands.c fast/quantization.c operators/scaled_product.c plain/scaled.c fast/scaled.c)
target_sources(lprun-interp PRIVATE
  operators/normalization.c rows/rows.c rows/bounds.c rows/plain.c rows/estimates.c rows/fast.c)
target_sources(lprun-interp PRIVATE fast/strips.c fast/panel.c fast/block.c fast/long_sum.c)
target_sources(lprun-interp PRIVATE fast/words.c fast/screen.c fast/wide_functions.c
  fast/activations.c fast/ranges.c fast/corners.c fast/departures.c fast/steps.c tally.c)
target_include_directories(lprun-interp PUBLIC .)
# Neither option changes a value. They let the compiler turn selects into blends.
target_compile_options(lprun-interp PUBLIC -fno-trapping-math -fno-math-errno)
target_link_libraries(lprun-interp
  PUBLIC lprun-abi PkgConfig::mpfr PkgConfig::jansson OpenMP::OpenMP_C ${SLEEF_LIBRARY} m)

function(lprun_add_strip_loops isa)
  add_library(strip-loops-${isa} OBJECT fast/strip_loops.c)
  target_include_directories(strip-loops-${isa} PRIVATE .)
  target_compile_definitions(strip-loops-${isa} PRIVATE LP_STRIP_LOOPS=lp_strip_loops_${isa})
  target_compile_options(strip-loops-${isa} PRIVATE -fno-math-errno ${ARGN})
  target_sources(lprun-interp PRIVATE $<TARGET_OBJECTS:strip-loops-${isa}>)
endfunction()

lprun_add_strip_loops(plain)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  lprun_add_strip_loops(avx2 -mavx2 -mfma)
  lprun_add_strip_loops(avx512 -mavx512f -mfma)
endif()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
