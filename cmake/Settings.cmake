# Compiler settings and the libraries that every component shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Assertions guard verdicts and cost nothing that shows, so every build keeps them.
string(REPLACE -DNDEBUG "" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation, so lprun finds its plug-ins one way.
set(LPRUN_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/lprun)

# The self-contained archive keeps its libraries in lib/lprun/bundled. Unlike a RUNPATH, an RPATH
# also serves the libraries' own dependencies.
set(CMAKE_INSTALL_RPATH $ORIGIN/bundled $ORIGIN/../lib/lprun/bundled)
add_link_options(LINKER:--disable-new-dtags)
# Otherwise CMake pads the build tree's path with empty entries, which mean the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Sanitizers make the long corpus runs many times slower.
set(LPRUN_TEST_TIER standard)
if(LPRUN_SANITIZE)
  set(LPRUN_TEST_TIER quick)
endif()

add_compile_definitions(_GNU_SOURCE LPRUN_VERSION="${PROJECT_VERSION}")

# Compilers fuse multiplies and adds unless told not to, which changes bits.
set(host_options -ffp-contract=off -Wall -Wextra -Wshadow)
# Clang warns of an `omp simd` loop that it leaves scalar, which gives the same bits.
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  list(APPEND host_options -Wno-pass-failed)
endif()
if(LPRUN_WERROR)
  list(APPEND host_options -Werror)
endif()
if(LPRUN_SANITIZE)
  list(APPEND host_options
    -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options($<$<LINK_LANGUAGE:C,CXX>:-fsanitize=address>
                   $<$<LINK_LANGUAGE:C,CXX>:-fsanitize=undefined>)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_options}>")

find_package(OpenMP REQUIRED COMPONENTS C)

if(LPRUN_KERNELS_ONLY)
  set(BUILD_TESTING OFF)
else()
  find_package(PkgConfig REQUIRED)
  # Debian prefers OpenBLAS's pthreads build, whose threads would fight with OpenMP's.
  set(ENV{PKG_CONFIG_PATH}
    "$ENV{PKG_CONFIG_PATH}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
endif()
if(BUILD_TESTING)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()
