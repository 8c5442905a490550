# CPack runs this on the staged installation. It applies Debian's policy, and finds the dependencies.

set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(doc ${usr}/share/doc/lprun)

# onednn is built for one installation of its library, which is no package.
file(REMOVE ${usr}/lib/lprun/onednn.so ${doc}/LICENSE)
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
file(RENAME ${usr}/lib/pkgconfig ${usr}/share/pkgconfig)
configure_file(${CMAKE_CURRENT_LIST_DIR}/lintian-overrides ${usr}/share/lintian/overrides/lprun COPYONLY)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog "lprun (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * CHANGELOG.md lists the changes.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")
file(GLOB pages ${usr}/share/man/man1/*)
execute_process(COMMAND gzip -9n ${pages} ${doc}/changelog COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY) # under any umask

# CPack's own search would make every user install cuBLASLt, and accept any build of OpenBLAS.
file(GLOB binaries ${usr}/bin/lprun ${usr}/lib/lprun/lprun-worker ${usr}/lib/lprun/*.so
  ${usr}/lib/lprun/python/*.so)
list(REMOVE_ITEM binaries ${usr}/lib/lprun/cublas.so)
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN) # marks the root, for $ORIGIN
execute_process(COMMAND dpkg-shlibdeps -O -xlibopenblas0 --warnings=0 ${binaries}
  WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY}
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
string(REPLACE "shlibs:Depends=" "libopenblas0-openmp, " CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")
