# Builds mine.so against an installed lprun. `ctest` then runs the quick tier on it.
cmake_minimum_required(VERSION 3.22)
project(mine LANGUAGES C)
find_package(lprun 0.1 REQUIRED)

add_library(mine MODULE mine.c)
target_link_libraries(mine PRIVATE lprun::backend)
set_target_properties(mine PROPERTIES PREFIX "")

enable_testing()
add_test(NAME conformance
  COMMAND lprun::lprun ${lprun_CORPUS} --tier quick --backend $<TARGET_FILE:mine>)
