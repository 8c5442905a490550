# Checks that faults.txt and ORDERS name just the variants that the plug-in has.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/report.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/table.cmake)

function(expect_variants option)
  lprun_list_variants(actual ${option})
  foreach(expected found IN ZIP_LISTS ARGN actual)
    if(NOT expected STREQUAL found)
      message(FATAL_ERROR "the tests have the ${option} '${expected}' where the plug-in has '${found}'")
    endif()
  endforeach()
endfunction()

expect_variants(fault ${faults})
expect_variants(order ${ORDERS})
