#!/usr/bin/env bash
# archive.sh BUILD-FOLDER: the archive is small, needs nothing but glibc, and its GPU script works.
source "$(dirname "$0")/lib.sh"
needs dpkg-query

archive=$("$SOURCE/cmake/archive.sh" "$1")
[ "$(stat -c %s "$archive")" -lt $((40 << 20)) ] || fail "the archive passes 40 MiB"
mkdir "dé ballé"
tar -xzf "$archive" -C "dé ballé" --strip-components 1
root="$PWD/dé ballé"
LPRUN=$root/bin/lprun

# glibc itself needs libgcc_s, and cuBLASLt looks for it only in the system.
ldd "$LPRUN" "$root"/lib/lprun/{*.so,lprun-worker} | grep ' => ' | grep -vF "$root" |
  { grep -vE '^\s(lib(c|m|mvec|dl|rt|pthread|gcc_s)\.so|libcublas)' || true; } >out
prints ""
! readelf -d "$1/bin/lprun" "$1"/lib/lprun/*.so | grep -E 'PATH.*(\[:|::|:\])' || fail "a search path has an empty entry"
[ -z "$(find "$root" -name 'libc.so*' -o -name 'libcu*')" ] || fail "it holds glibc or NVIDIA's libraries"
for library in "$root"/lib/lprun/bundled/*; do
  notice=$(awk -v name="${library##*/}" '$1 == name && $3 ~ /.=./ { print $2 }' "$root/share/licences/README")
  grep -qi copyright "$root/share/licences/$notice" || fail "${library##*/} has no notice or no source"
done
check_installation "$root"

# The script's steps, on a corpus of a few cases and with no GPU.
rm -r "$root/share/lprun/corpus"
sums "$root/share/lprun/corpus/bench/sums.lua"
sed -i 's/  run =/  tier = "quick", run =/' "$root/share/lprun/corpus/bench/sums.lua"
LPRUN_SANITIZER="env" "$root/bin/lprun-check-gpu" results cpu >out 2>err || fail "the GPU script failed"
[ "$(tail -n 3 out | grep -c "3 passed, 0 failed")" = 3 ] || fail "its table lacks a step"
says "sums:add:n=13"

printf '#!/bin/sh\necho "========= Invalid __global__ read of size 4"\nexec "$@"\n' >sanitizer
chmod +x sanitizer
! LPRUN_SANITIZER=./sanitizer "$root/bin/lprun-check-gpu" results cpu "$MISBEHAVING,does=crash" >out 2>err ||
  fail "the GPU script passed a crash and a sanitizer's error"
says "the sanitizer found errors"
says "2 passed, 1 failed"
