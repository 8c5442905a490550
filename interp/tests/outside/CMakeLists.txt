# The reference against other people's tests and libraries, which `./bootstrap vendors` installs.

add_library(outside-bridge MODULE bridge.c)
target_link_libraries(outside-bridge PRIVATE lprun-interp)
if(NOT LPRUN_VENDORS OR LPRUN_SANITIZE)
  return()
endif()

function(add_outside_test source)
  string(REPLACE _ - name outside-${source})
  add_test(NAME ${name} CONFIGURATIONS Vendors COMMAND ${LPRUN_VENDORS}/bin/python -B
    ${CMAKE_CURRENT_SOURCE_DIR}/against_${source}.py $<TARGET_FILE:outside-bridge> ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS vendors ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

add_outside_test(gfloat)
add_outside_test(onnx)
add_outside_test(ml_dtypes)

# Only its headers are used, so this needs neither nvcc nor a GPU. 12.8 brought fp6, fp4 and e8m0.
find_package(CUDAToolkit 12.8 QUIET)
if(CUDAToolkit_FOUND)
  enable_language(CXX)
  add_library(outside-cuda MODULE cuda_conversions.cpp)
  target_include_directories(outside-cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  add_outside_test(cuda $<TARGET_FILE:outside-cuda>)
endif()
