pkg_check_modules(mpfr REQUIRED IMPORTED_TARGET mpfr gmp)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
find_library(SLEEF_LIBRARY sleefgnuabi REQUIRED)

add_library(lprun-interp STATIC
  allowed.c blocks.c doubt.c format.c format_names.c judge.c marking.c operator.c plan.c profile.c
  reference.c round.c share.c survey.c tally.c text.c view.c
  operators/activation.c operators/arithmetic.c operators/cast.c operators/clip.c
  operators/formats.c operators/loops.c operators/maximum.c operators/normalization.c
  operators/product.c operators/quantization.c operators/reduction.c operators/scaled_product.c
  operators/selection.c operators/stochastic.c
  plain/curve.c plain/exact.c plain/pointwise.c plain/quantization.c plain/result.c plain/scaled.c
  plain/steps.c plain/sum.c plain/terms.c
  fast/activations.c fast/block.c fast/corners.c fast/curve.c fast/departures.c fast/functions.c
  fast/integer_sums.c fast/lanes.c fast/long_sum.c fast/narrowing.c fast/operands.c fast/overflow.c
  fast/panel.c fast/pointwise.c fast/product.c fast/quantization.c fast/quotients.c fast/ranges.c fast/scaled.c
  fast/screen.c fast/shifts.c fast/slabs.c fast/steps.c
  fast/strips.c fast/sums.c fast/tile.c fast/wide_curve.c fast/wide_functions.c fast/words.c
  rows/bands.c rows/columns.c rows/elements.c rows/exponentials.c rows/fast.c rows/patch.c
  rows/plain.c rows/plain_norm.c rows/plain_softmax.c rows/rows.c rows/rule.c rows/totals.c
  rows/totals_norm.c rows/totals_softmax.c)
target_include_directories(lprun-interp PUBLIC .)
# Neither option changes a value. They let the compiler turn selects into blends.
target_compile_options(lprun-interp PUBLIC -fno-trapping-math -fno-math-errno)
# A loop moves a tile from memory faster than memcpy, which takes `rep movsb` at that size.
set_source_files_properties(view.c PROPERTIES COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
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
  lprun_add_strip_loops(avx512 -mavx512f -mavx512dq -mfma)
endif()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
