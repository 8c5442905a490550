# The worker's side, which needs only libc and so cross-builds with the plug-ins.
add_library(lprun-serve STATIC serve.c timing.c)
target_link_libraries(lprun-serve PUBLIC lprun-abi)

add_executable(lprun-worker main.c)
target_link_libraries(lprun-worker PRIVATE lprun-serve ${CMAKE_DL_LIBS})
set_target_properties(lprun-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LPRUN_PLUGIN_DIR})
install(TARGETS lprun-worker DESTINATION lib/lprun)
