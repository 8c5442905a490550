# The Python package, shipped beside the runner so that the two always match. Building needs no Python.
configure_file(lprun-worker.py ${LPRUN_PLUGIN_DIR}/python/lprun-worker.py COPYONLY)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/lprun ${LPRUN_PLUGIN_DIR}/python/lprun SYMBOLIC)
install(FILES lprun-worker.py DESTINATION lib/lprun/python)
install(DIRECTORY lprun DESTINATION lib/lprun/python PATTERN __pycache__ EXCLUDE)

if(BUILD_TESTING AND LPRUN_VENDORS AND NOT LPRUN_SANITIZE)
  add_subdirectory(tests)
endif()
