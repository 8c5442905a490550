# Checks that the cases which faults.txt names catch FAULT, under the kind of failure that it names.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/report.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/table.cmake)

# The axis values are in the order of an ID, and others may stand between them.
string(REGEX REPLACE "^[^ ]+" "\\0:" pattern "${${FAULT}_cases}")
string(REPLACE " " "*" pattern "${pattern}")
string(REGEX REPLACE ":$" "" pattern "${pattern}")
lprun_list_failures(kinds corpus/${${FAULT}_file}.lua --filter "${${FAULT}_file}:${pattern}*"
  --backend faulty,fault=${FAULT} --jobs 1 --fail-fast)
if(NOT kinds STREQUAL ${FAULT}_failure)
  message(FATAL_ERROR "${FAULT} should fail as '${${FAULT}_failure}', and its failures are '${kinds}'")
endif()
