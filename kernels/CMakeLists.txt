add_library(lprun-abi INTERFACE)
target_include_directories(lprun-abi INTERFACE include)

foreach(folder common cpu emulated faulty cuda vendors)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
