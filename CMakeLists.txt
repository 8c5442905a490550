cmake_minimum_required(VERSION 3.22)
project(lprun VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "A conformance suite for low-precision tensor kernels")

option(LPRUN_KERNELS_ONLY "Build only the plug-ins and their worker, as for a cross build" OFF)
option(LPRUN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LPRUN_WERROR "Treat compiler warnings as errors" OFF)

include(CTest)
include(cmake/Settings.cmake)
include(cmake/Targets.cmake)

add_subdirectory(kernels)
if(NOT LPRUN_KERNELS_ONLY)
  add_subdirectory(interp)
  add_subdirectory(interp/causes)
endif()
add_subdirectory(runner)
include(cmake/Install.cmake)
if(NOT LPRUN_KERNELS_ONLY)
  include(cmake/Notices.cmake)
  include(cmake/debian/Package.cmake)
endif()
