# What an installation holds besides its targets.

install(DIRECTORY corpus DESTINATION share/lprun)
install(DIRECTORY kernels/include/lprun DESTINATION include)
install(DIRECTORY docs/ DESTINATION share/doc/lprun/docs)
install(FILES README.md DESTINATION share/doc/lprun)
install(PROGRAMS cmake/check-gpu.sh DESTINATION bin RENAME lprun-check-gpu)
