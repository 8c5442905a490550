# The Debian package, which `cpack` makes in the build folder.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/stage.cmake)
set(CPACK_PACKAGE_CONTACT "The lprun authors <nobody@lprun.invalid>"
  CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "conformance suite for low-precision tensor kernels")
set(CPACK_PACKAGE_DESCRIPTION
"lprun judges fp8, fp6, fp4, bf16 and f16 kernels against exact arithmetic.
It derives the set of results that a right kernel could return, so no case
picks a tolerance. A back end is a C plug-in or a Python file.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "minisign, python3, python3-numpy")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
