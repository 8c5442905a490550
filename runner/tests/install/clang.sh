#!/usr/bin/env bash
# clang.sh [CMAKE-OPTION...]: a clone from a git URL, built with Clang and installed, works once the
# clone is gone, and has this build's bits. One build serves both, since it takes a minute.
source "$(dirname "$0")/lib.sh"
needs git clang clang++ minisign
publish
succeeds git clone "$url" "mon clône"

export CCACHE_BASEDIR=$scratch
succeeds cmake -S "mon clône" -B "mon clône/build" -G Ninja -DCMAKE_C_COMPILER=clang \
  -DCMAKE_CXX_COMPILER=clang++ -DBUILD_TESTING=OFF -DLPRUN_CUDA=OFF "$@"
succeeds cmake --build "mon clône/build" --parallel "$(nproc)" -- -k 0
succeeds cmake --install "mon clône/build" --prefix "$PWD/prefix"
rm -r "mon clône"

succeeds readelf --string-dump .comment prefix/bin/lprun
says "clang version"
same_hashes "$PWD/prefix/bin/lprun"
check_installation "$PWD/prefix" certify
