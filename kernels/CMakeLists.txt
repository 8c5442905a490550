add_library(lprun-abi INTERFACE)
target_include_directories(lprun-abi INTERFACE include)

foreach(folder common cpu emulated faulty cuda vendors)
  add_subdirectory(${folder})
endforeach()
