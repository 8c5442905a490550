add_subdirectory(workers)
if(LPRUN_KERNELS_ONLY)
  return()
endif()

pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(runner_libraries REQUIRED IMPORTED_TARGET lua5.4 libxml-2.0 libxxhash stb libsodium)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

add_library(lprun-runner STATIC
  digest.c hash.c installation.c mapping.c reading.c spelling.c support.c writing.c
  cases/case.c cases/corpus.c cases/digest.c cases/selection.c cases/shard.c cases/suite.c
  cases/lua/arguments.c cases/lua/builder.c cases/lua/calls.c cases/lua/checks.c cases/lua/formats.c
  cases/lua/generators.c cases/lua/gradients.c cases/lua/load.c cases/lua/modules.c
  cases/lua/operators.c cases/lua/sandbox.c cases/lua/script.c cases/lua/tensors.c
  cases/lua/watchdog.c
  certificates/issue.c certificates/minisign.c certificates/retrial.c certificates/standing.c
  commands/backends.c commands/bench.c commands/bundled.c commands/complete.c commands/contest.c
  commands/eval.c commands/explain.c commands/export.c commands/import.c commands/list.c
  commands/lock.c commands/merge.c commands/options.c commands/overwriting.c commands/probe.c
  commands/race.c commands/run.c commands/verify.c commands/yardsticks.c
  diagnosis/accumulator.c diagnosis/lab.c diagnosis/listing.c diagnosis/literal.c diagnosis/probe.c
  diagnosis/replay.c diagnosis/shrink.c diagnosis/specimen.c
  exchange/packing.c exchange/part.c exchange/replies.c exchange/safetensors.c exchange/tour.c
  execution/evidence.c execution/footprint.c execution/inspection.c execution/job.c
  execution/judging.c
  execution/outcome.c execution/schedule.c execution/staging.c execution/trial.c
  execution/wrong_values.c
  inputs/awkward.c inputs/generator.c inputs/normal.c
  reports/baseline.c reports/console.c reports/failure.c reports/findings.c reports/json.c
  reports/junit.c reports/known.c reports/known_draft.c reports/lock.c reports/page_data.c
  reports/pages.c reports/template.c
  shards/journal.c shards/record.c
  workers/arena.c workers/backend.c workers/process.c)
target_include_directories(lprun-runner PUBLIC .)
target_include_directories(lprun-runner SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(lprun-runner
  PUBLIC lprun-interp lprun-serve PkgConfig::runner_libraries PRIVATE PkgConfig::openblas)

# script.c embeds the parts of `lp` that are written in Lua.
set(lua_dir ${CMAKE_CURRENT_SOURCE_DIR}/cases/lua/lp)
file(GLOB lua_parts CONFIGURE_DEPENDS ${lua_dir}/*.lua)
set_source_files_properties(cases/lua/script.c PROPERTIES
  COMPILE_DEFINITIONS LPRUN_LUA_DIR="${lua_dir}" OBJECT_DEPENDS "${lua_parts}")

# pages.c embeds the sources of the HTML pages.
set(pages_dir ${CMAKE_CURRENT_SOURCE_DIR}/reports/pages)
file(GLOB page_parts CONFIGURE_DEPENDS ${pages_dir}/*)
set_source_files_properties(reports/pages.c PROPERTIES
  COMPILE_DEFINITIONS LPRUN_PAGES_DIR="${pages_dir}" OBJECT_DEPENDS "${page_parts}")

add_executable(lprun main.c)
target_link_libraries(lprun PRIVATE lprun-runner)
add_dependencies(lprun lprun-worker)
set_target_properties(lprun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS lprun DESTINATION bin)
add_subdirectory(derived)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lprun)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/corpus ${PROJECT_BINARY_DIR}/share/lprun/corpus SYMBOLIC)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
