# The kinds of target that components declare.

# A back end that `--backend NAME` finds. Its target is NAME-plugin.
function(lprun_add_plugin name)
  add_library(${name}-plugin MODULE ${ARGN})
  target_link_libraries(${name}-plugin PRIVATE lprun-abi)
  set_target_properties(${name}-plugin PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LPRUN_PLUGIN_DIR})
  install(TARGETS ${name}-plugin DESTINATION lib/lprun)
endfunction()

# A cmocka program under CTest. Its target is test-NAME.
function(lprun_add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;ARGUMENTS")
  add_executable(test-${name} ${test_SOURCES})
  target_link_libraries(test-${name} PRIVATE PkgConfig::cmocka ${test_LIBRARIES})
  add_test(NAME ${name} COMMAND test-${name} ${test_ARGUMENTS})
endfunction()

# A run of lprun that must pass. CONFIGURATIONS Long keeps it for `./bootstrap test-long`.
function(lprun_add_run_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "ARGUMENTS;CONFIGURATIONS")
  add_test(NAME ${name} COMMAND ${PROJECT_BINARY_DIR}/bin/lprun ${test_ARGUMENTS}
    CONFIGURATIONS ${test_CONFIGURATIONS} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
