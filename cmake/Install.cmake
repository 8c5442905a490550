# What an installation holds besides its targets.

install(DIRECTORY corpus DESTINATION share/lprun)
install(DIRECTORY kernels/include/lprun DESTINATION include)
install(DIRECTORY docs/ DESTINATION share/doc/lprun/docs)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/lprun)
install(PROGRAMS cmake/check-gpu.sh DESTINATION bin RENAME lprun-check-gpu)
install(PROGRAMS runner/shards/lprun-slurm.sh DESTINATION bin RENAME lprun-slurm)

set(shells runner/commands/shells)
install(FILES ${shells}/lprun.bash DESTINATION share/bash-completion/completions RENAME lprun)
install(FILES ${shells}/_lprun DESTINATION share/zsh/site-functions)
install(FILES ${shells}/lprun.fish DESTINATION share/fish/vendor_completions.d)

# For plug-ins that are built elsewhere. A later lprun runs whatever an earlier one's headers built.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/lprunConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
configure_file(cmake/lprun.pc.in lprun.pc @ONLY)
install(FILES cmake/lprunConfig.cmake ${PROJECT_BINARY_DIR}/lprunConfigVersion.cmake
  DESTINATION lib/cmake/lprun)
install(FILES ${PROJECT_BINARY_DIR}/lprun.pc DESTINATION lib/pkgconfig)
install(DIRECTORY kernels/vendors/template DESTINATION share/lprun)
