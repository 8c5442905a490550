# The man page and the annotations of `lp`, which the build derives from lprun's own tables.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

add_executable(lprun-derive main.c annotations.c manual.c)
target_link_libraries(lprun-derive PRIVATE lprun-runner)

function(derive name folder)
  set(file ${PROJECT_BINARY_DIR}/${folder}/${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(OUTPUT ${file} DEPENDS lprun-derive ${name}.in VERBATIM
    COMMAND lprun-derive ${CMAKE_CURRENT_SOURCE_DIR}/${name}.in ${file})
  add_custom_target(derived-${name} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

derive(lp.lua share/lprun)
derive(lprun.1 share/man/man1)
foreach(script lprun-slurm lprun-check-gpu)
  file(CONFIGURE OUTPUT ${script}.1 CONTENT ".so man1/lprun.1\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${script}.1 DESTINATION share/man/man1)
endforeach()
