#!/usr/bin/env bash
# template.sh BUILD-FOLDER: the vendor guide's steps, on an installation that has been moved.
source "$(dirname "$0")/lib.sh"

cmake --install "$1" --prefix "$PWD/first" >out
prefix="$PWD/moved é"
mv first "$prefix"
LPRUN=$prefix/bin/lprun
cp -r "$prefix/share/lprun/template" mine
all_passed='[1-9][0-9]+ passed, 0 failed, [0-9]+ skipped$'

{ cmake -S mine -B mine/build -DCMAKE_PREFIX_PATH="$prefix" && cmake --build mine/build &&
  ctest --test-dir mine/build --verbose; } >out 2>err || fail "find_package gave no verdict"
says "$prefix/share/lprun/corpus"
grep -qE "$all_passed" out || fail "ctest judged nothing"

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
make -C mine check >out 2>err || fail "pkg-config gave no verdict"
grep -qE "$all_passed" out || fail "make judged nothing"
[ "lprun $(pkg-config --modversion lprun)" = "$("$LPRUN" --version)" ] || fail "lprun.pc has another version"

# Every layout, overlap and invalid call is either done right or declined.
exits 0 "$prefix"/share/lprun/corpus/{memory,size/empty.lua} --filter dtype=bf16 --backend mine/mine.so
