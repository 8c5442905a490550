# find_package(lprun) gives:
#   lprun::backend  the headers that a plug-in needs; there is no library to link
#   lprun::lprun    the program
#   lprun_CORPUS    the folder of cases

# Paths follow from this file's own, so that an installation can be moved.
get_filename_component(_lprun_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(lprun_CORPUS "${_lprun_prefix}/share/lprun/corpus")
if(NOT TARGET lprun::backend)
  add_library(lprun::backend INTERFACE IMPORTED)
  set_target_properties(lprun::backend PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_lprun_prefix}/include")
  add_executable(lprun::lprun IMPORTED)
  set_target_properties(lprun::lprun PROPERTIES IMPORTED_LOCATION "${_lprun_prefix}/bin/lprun")
endif()
unset(_lprun_prefix)
