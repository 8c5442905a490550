# oneDNN as a back end. -DoneDNN_ROOT=PREFIX names an installation; the PyPI packages have no CMake files.

find_path(oneDNN_INCLUDE_DIR oneapi/dnnl/dnnl_version.h HINTS ${oneDNN_ROOT} ${LPRUN_VENDORS}
  PATH_SUFFIXES include)
find_library(oneDNN_LIBRARY dnnl HINTS ${oneDNN_ROOT} ${LPRUN_VENDORS} PATH_SUFFIXES lib)
if(NOT oneDNN_INCLUDE_DIR OR NOT oneDNN_LIBRARY OR LPRUN_SANITIZE)
  return()
endif()

file(STRINGS ${oneDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h version REGEX "define DNNL_VERSION_M")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
set(least_version 3.11)
if(version VERSION_LESS least_version)
  message(STATUS "Not building the onednn back end: oneDNN ${version} is older than ${least_version}")
  # So that a later -DoneDNN_ROOT is searched.
  unset(oneDNN_INCLUDE_DIR CACHE)
  unset(oneDNN_LIBRARY CACHE)
  return()
endif()

lprun_add_plugin(onednn backend.c job.c arrays.c scales.c operators.c
  reorders.c pointwise.c rows.c products.c)
target_include_directories(onednn-plugin SYSTEM PRIVATE ${oneDNN_INCLUDE_DIR})
target_link_libraries(onednn-plugin PRIVATE lprun-kernels-common ${oneDNN_LIBRARY} ${CMAKE_DL_LIBS})

if(NOT BUILD_TESTING)
  return()
endif()
lprun_add_run_test(onednn-calls CONFIGURATIONS Vendors
  ARGUMENTS kernels/vendors/onednn/tests/calls.lua --backend onednn --backend onednn,isa=sse41)
set_tests_properties(onednn-calls PROPERTIES
  PASS_REGULAR_EXPRESSION "cpu_isa_sse41.* passed, 0 failed, 0 skipped")
lprun_add_run_test(onednn-bounds CONFIGURATIONS Vendors
  ARGUMENTS kernels/vendors/onednn/tests/bounds.lua --backend onednn)
# Later instruction sets have other kernels, whose failures the list lacks.
lprun_add_run_test(onednn-quick CONFIGURATIONS Vendors
  ARGUMENTS corpus --tier quick --backend onednn,isa=avx512_core_bf16
    --known-failures kernels/vendors/onednn/tests/known-failures.txt)
set_tests_properties(onednn-calls onednn-bounds onednn-quick PROPERTIES LABELS vendors)
