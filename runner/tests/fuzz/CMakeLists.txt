add_executable(babbler babbler.c patches.c)
target_include_directories(babbler PRIVATE ../..)
target_link_libraries(babbler PRIVATE lprun-abi)
# It starts thousands of times, and a sanitizer's runtime is slow to.
target_compile_options(babbler PRIVATE -fno-sanitize=all)
set_target_properties(babbler PROPERTIES LINK_OPTIONS "")

add_library(fuzz-targets OBJECT harness.c mutation.c patches.c requests.c targets.c)
target_link_libraries(fuzz-targets PUBLIC lprun-runner)

add_executable(fuzz-seeded seeded.c)
target_link_libraries(fuzz-seeded PRIVATE fuzz-targets)

# For `./bootstrap fuzz`, which builds it with Clang.
add_executable(fuzz-guided EXCLUDE_FROM_ALL guided.c)
target_link_libraries(fuzz-guided PRIVATE fuzz-targets)
target_link_options(fuzz-guided PRIVATE -fsanitize=fuzzer)

# The reference's tile loops parse nothing, and would take minutes to instrument.
if(CMAKE_C_FLAGS_RELEASE MATCHES fuzzer)
  file(GLOB tile_loops ${PROJECT_SOURCE_DIR}/interp/fast/*.c ${PROJECT_SOURCE_DIR}/interp/rows/*.c)
  set_property(SOURCE ${tile_loops} TARGET_DIRECTORY lprun-interp APPEND
    PROPERTY COMPILE_OPTIONS -fno-sanitize=all -Wno-pass-failed)
endif()
