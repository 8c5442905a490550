lprun_add_plugin(cpu
  accumulator.c blocks.c box.c codec.c desk.c desk_passes.c engine.c factors.c isa.c lines.c map.c
  maximum.c norm.c packed.c plugin.c port.c product.c quantize.c recipe.c recipe_codes.c reduce.c
  row_sums.c scales.c sheets.c softmax.c step.c table.c tiling.c wide.c)
target_link_libraries(cpu-plugin PRIVATE lprun-kernels-common OpenMP::OpenMP_C)

# Compiles the kernels for one instruction set, with 32-bit and with 64-bit lanes.
function(lprun_add_cpu_isa name primitives vector_bytes strip_vectors)
  if(LPRUN_SANITIZE)
    set(strip_vectors 1) # or the checks, repeated for each vector, take minutes to compile
  endif()
  foreach(lane_bits 32 64)
    set(target cpu-${name}-${lane_bits})
    add_library(${target} OBJECT simd/strips.c simd/variant.c)
    target_compile_definitions(${target} PRIVATE
      LP_PRIMITIVES="${primitives}" LP_VECTOR_BYTES=${vector_bytes} LP_LANE_BITS=${lane_bits}
      LP_STRIP_VECTORS=${strip_vectors} LP_STRIPS=lp_strips_${name}_${lane_bits}
      LP_TABLE=lp_kernels_${name}_${lane_bits})
    target_compile_options(${target} PRIVATE ${ARGN})
    # These checks pin local structs in memory, which stops the compiler from dropping each loop's
    # unused cases and makes it ten times slower. Every load and store is still checked.
    if(LPRUN_SANITIZE)
      target_compile_options(${target} PRIVATE
        -fno-sanitize=null,alignment,pointer-overflow,object-size -fno-sanitize-address-use-after-scope)
    endif()
    target_link_libraries(${target} PRIVATE lprun-kernels-common)
    target_link_libraries(cpu-plugin PRIVATE ${target})
  endforeach()
  target_sources(cpu-${name}-32 PRIVATE simd/dots.c)
  target_compile_definitions(cpu-${name}-32 PRIVATE LP_DOTS=lp_dots_${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  lprun_add_cpu_isa(avx512 avx512.h 64 8 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
  lprun_add_cpu_isa(avx2 avx2.h 32 8 -mavx2 -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  lprun_add_cpu_isa(neon neon.h 16 8)
  # Arm's assemblers take no extension unasked. Only this file may hold the instruction.
  set_source_files_properties(simd/dots.c PROPERTIES COMPILE_OPTIONS
    $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,cpu-neon-32>:-march=armv8.2-a+dotprod>)
endif()
lprun_add_cpu_isa(plain plain.h 16 2 -O2)
# This one checks logic and need not be fast. Its wide vectors cross no library boundary.
lprun_add_cpu_isa(plain512 plain.h 64 1 -O1 -Wno-psabi)

if(BUILD_TESTING)
  lprun_add_unit_test(cpu-kernels SOURCES tests/authors.c tests/sketch.c tests/test_cpu.c
    LIBRARIES lprun-abi m ${CMAKE_DL_LIBS} ARGUMENTS $<TARGET_FILE:cpu-plugin>)
  add_dependencies(test-cpu-kernels cpu-plugin)
  lprun_add_unit_test(cpu-maps SOURCES tests/sketch.c tests/test_maps.c
    LIBRARIES lprun-abi ${CMAKE_DL_LIBS} ARGUMENTS $<TARGET_FILE:cpu-plugin>)
  add_dependencies(test-cpu-maps cpu-plugin)
endif()
