#!/usr/bin/env bash
# package.sh BUILD-FOLDER [lintian]: the Debian package works, and depends on just what it loads.
source "$(dirname "$0")/lib.sh"
needs dpkg-shlibdeps "${@:2}"

succeeds cpack --config "$1/CPackConfig.cmake" -B "$PWD"
if [ $# = 2 ]; then
  succeeds lintian --fail-on error,warning lprun_*.deb
  exit
fi
dpkg-deb --extract lprun_*.deb "un packed"
usr="$PWD/un packed/usr"
check_installation "$usr"

dpkg-deb --field lprun_*.deb Depends | tr -d ' ' | tr , '\n' | sed 's/(.*//' | sort >declared
rm -f "$usr/lib/lprun/cublas.so" # its library is optional
for binary in "$usr/bin/lprun" "$usr"/lib/lprun/{*.so,lprun-worker}; do
  ldd "$binary" | grep -F -f <(objdump -p "$binary" | awk '$1 == "NEEDED" { print $2 " =>" }')
done | awk '{ print $3 }' | xargs realpath | sort -u | sed 's|^/usr|*|' |
  xargs -d '\n' dpkg-query --search | cut -d: -f1 | sort -u >loaded
diff declared loaded >out || fail "its dependencies are not the packages that it loads"
grep -qx libopenblas0-openmp declared || fail "it does not ask for OpenBLAS's OpenMP build"
