# The worker's side, which needs only libc and so cross-builds with the plug-ins.
add_library(lprun-serve STATIC serve.c steps.c timing.c)
target_link_libraries(lprun-serve PUBLIC lprun-abi)

add_executable(lprun-worker main.c)
target_link_libraries(lprun-worker PRIVATE lprun-serve ${CMAKE_DL_LIBS})
set_target_properties(lprun-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LPRUN_PLUGIN_DIR})
install(TARGETS lprun-worker DESTINATION lib/lprun)

# The same for Python to load. An interpreter has no sanitizer's runtime.
add_library(lprun-serve-shared MODULE serve.c steps.c timing.c)
target_link_libraries(lprun-serve-shared PRIVATE lprun-abi)
target_compile_options(lprun-serve-shared PRIVATE -fno-sanitize=all)
set_target_properties(lprun-serve-shared PROPERTIES LINK_OPTIONS LINKER:--disable-new-dtags
  OUTPUT_NAME lprun-serve LIBRARY_OUTPUT_DIRECTORY ${LPRUN_PLUGIN_DIR}/python)
add_dependencies(lprun-worker lprun-serve-shared)
install(TARGETS lprun-serve-shared DESTINATION lib/lprun/python)
