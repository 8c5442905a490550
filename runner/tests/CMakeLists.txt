add_library(misbehaving MODULE misbehaving.c)
target_link_libraries(misbehaving PRIVATE lprun-abi m)
set_target_properties(misbehaving PROPERTIES PREFIX "")

add_library(unruly MODULE unruly.c)
target_link_libraries(unruly PRIVATE lprun-abi)
set_target_properties(unruly PROPERTIES PREFIX "")

add_executable(far-side far_side.c)
target_link_libraries(far-side PRIVATE lprun-runner ${CMAKE_DL_LIBS})

lprun_add_unit_test(generators SOURCES generators.c LIBRARIES lprun-runner)
lprun_add_unit_test(footprint SOURCES footprint.c LIBRARIES lprun-runner)
lprun_add_unit_test(hash SOURCES hash.c LIBRARIES lprun-runner)

# A script that uses lprun as its users do.
function(add_script_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "SUFFIX" "ARGUMENTS;CONFIGURATIONS")
  add_test(NAME ${name}${test_SUFFIX}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh ${test_ARGUMENTS}
    CONFIGURATIONS ${test_CONFIGURATIONS})
  set_tests_properties(${name}${test_SUFFIX} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "LPRUN=$<TARGET_FILE:lprun>;MISBEHAVING=$<TARGET_FILE:misbehaving>;SOURCE=${PROJECT_SOURCE_DIR}")
endfunction()

foreach(name workers command-line lua-surface lua-mistakes profiles baselines locks bench
    without-python eval explain)
  add_script_test(${name})
endforeach()

foreach(name known-failures findings load shards resume)
  add_script_test(${name})
endforeach()
foreach(name saved-files format-names limits)
  add_script_test(${name})
endforeach()
add_subdirectory(fuzz)
add_script_test(fuzz ARGUMENTS ${CMAKE_CURRENT_BINARY_DIR})
add_script_test(limits SUFFIX -waiting ARGUMENTS waits CONFIGURATIONS Long)
foreach(name mishaps unjudged surroundings)
  add_script_test(${name})
endforeach()
add_script_test(certificates ARGUMENTS $<TARGET_FILE:far-side>)
add_script_test(certificates SUFFIX -passwords ARGUMENTS $<TARGET_FILE:far-side> passwords
  CONFIGURATIONS Long)
add_script_test(exchange ARGUMENTS $<TARGET_FILE:far-side>)
add_script_test(reports ARGUMENTS $<TARGET_FILE:unruly>)
add_script_test(browser ARGUMENTS $<TARGET_FILE:unruly>)

if(LPRUN_SANITIZE)
  lprun_add_run_test(corpus-quick ARGUMENTS corpus --tier quick --backend cpu)
  lprun_add_run_test(corpus-small ARGUMENTS corpus --exclude *large* --backend cpu CONFIGURATIONS Long)
  return()
endif()
add_executable(peak-memory peak_memory.c)
set(memory_tools $<TARGET_FILE:peak-memory> $<TARGET_FILE:far-side>)
add_script_test(memory ARGUMENTS ${memory_tools} 72 64)
add_script_test(memory SUFFIX -large ARGUMENTS ${memory_tools} 640 512 CONFIGURATIONS Long)

# A test for each file that declares cases of the standard tier.
file(GLOB_RECURSE case_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/corpus/*.lua)
list(FILTER case_files INCLUDE REGEX "^corpus/.*/")
list(FILTER case_files EXCLUDE REGEX "^corpus/bench/|/exhaustive.lua$|/huge.lua$")
foreach(file IN LISTS case_files)
  lprun_add_run_test(${file} ARGUMENTS ${file} --backend cpu --jobs 1)
  set_tests_properties(${file} PROPERTIES LABELS corpus)
endforeach()
lprun_add_run_test(corpus-other-seed ARGUMENTS corpus --seed 1 --backend cpu CONFIGURATIONS Long)
lprun_add_run_test(corpus-full ARGUMENTS corpus --tier full --backend cpu CONFIGURATIONS Long)
add_script_test(exchange SUFFIX -corpus ARGUMENTS $<TARGET_FILE:far-side> --tier quick)
if(LPRUN_VENDORS)
  add_script_test(official-safetensors ARGUMENTS ${LPRUN_VENDORS}/bin/python CONFIGURATIONS Vendors)
  add_script_test(manual SUFFIX -python ARGUMENTS ${PROJECT_BINARY_DIR} python CONFIGURATIONS Vendors)
  set_tests_properties(official-safetensors manual-python PROPERTIES LABELS vendors)
  set_property(TEST manual-python APPEND PROPERTY ENVIRONMENT LPRUN_PYTHON=${LPRUN_VENDORS}/bin/python)
endif()
add_script_test(suites ARGUMENTS cpu strict core mx)
add_script_test(suites SUFFIX -others ARGUMENTS cpu strict training fp8 CONFIGURATIONS Long)
add_script_test(suites SUFFIX -emulated ARGUMENTS emulated,unit=h100 declared core training fp8 mx
  CONFIGURATIONS Long)
add_script_test(suite-faults CONFIGURATIONS Long)
add_script_test(slurm CONFIGURATIONS Long)
add_script_test(causes CONFIGURATIONS Long)
add_script_test(causes SUFFIX -others ARGUMENTS others CONFIGURATIONS Long)
add_script_test(probe)
add_script_test(probe SUFFIX -standard ARGUMENTS standard CONFIGURATIONS Long)
add_script_test(variants ARGUMENTS quick)
add_script_test(variants SUFFIX -standard ARGUMENTS standard CONFIGURATIONS Long)
add_script_test(neon ARGUMENTS ${PROJECT_BINARY_DIR}/aarch64)
add_script_test(bundled)
add_script_test(manual ARGUMENTS ${PROJECT_BINARY_DIR})
add_script_test(template ARGUMENTS ${PROJECT_BINARY_DIR})

foreach(name cmake-install archive package man annotations)
  add_script_test(install/${name} ARGUMENTS ${PROJECT_BINARY_DIR})
endforeach()
add_script_test(install/package SUFFIX -lintian ARGUMENTS ${PROJECT_BINARY_DIR} lintian
  CONFIGURATIONS Long)
add_script_test(install/annotations SUFFIX -server ARGUMENTS ${PROJECT_BINARY_DIR} lua-language-server
  CONFIGURATIONS Long)
add_script_test(install/completion ARGUMENTS bash)
foreach(shell zsh fish)
  add_script_test(install/completion SUFFIX -${shell} ARGUMENTS ${shell} CONFIGURATIONS Long)
endforeach()
add_script_test(install/pip CONFIGURATIONS Long)
set(build_options -DLPRUN_WERROR=${LPRUN_WERROR} -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER}
  -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})
add_script_test(install/clang ARGUMENTS ${build_options} CONFIGURATIONS Long)
add_script_test(manual SUFFIX -checkout ARGUMENTS ${PROJECT_BINARY_DIR} checkout CONFIGURATIONS Long)
add_script_test(install/aarch64 ARGUMENTS ${PROJECT_BINARY_DIR}/aarch64-whole ${build_options}
  CONFIGURATIONS Long)
