#!/usr/bin/env bash
# aarch64.sh FOLDER [CMAKE-OPTION...]: lprun, cross-built on Debian's arm64 libraries and emulated,
# has this build's bits. FOLDER keeps the libraries and the build; the system's packages stay as they are.
source "$(dirname "$0")/lib.sh"
needs aarch64-linux-gnu-gcc aarch64-linux-gnu-g++ qemu-aarch64 apt-get
grep -qx ID=debian /etc/os-release || exit 77 # Ubuntu's sources have no arm64
root=$1/root build=$1/build

mapfile -t libraries < <(sed -n '/^install_for_build/,/^}/p' "$SOURCE/bootstrap" | grep -o 'lib[^ ]*-dev')
if [ "$(cat "$root/libraries" 2>/dev/null)" != "${libraries[*]}" ]; then
  mkdir -p lists/partial cache/archives/partial "$root"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true
    -o Dir::State="$PWD" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/cache")
  succeeds "${apt[@]}" update
  succeeds "${apt[@]}" install --download-only --no-install-recommends "${libraries[@]}" libgomp1 libstdc++6
  for package in cache/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  echo "${libraries[*]}" >"$root/libraries"
fi

lib=$root/usr/lib/aarch64-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$lib/openblas-openmp/pkgconfig:$lib/pkgconfig
succeeds cmake -S "$SOURCE" -B "$build" -G Ninja --toolchain "$SOURCE/cmake/aarch64-linux-gnu.cmake" \
  -DCMAKE_SYSROOT="$root" -DBUILD_TESTING=OFF -DLPRUN_CUDA=OFF "${@:2}"
succeeds cmake --build "$build" --parallel "$(nproc)"

# With the wait policy set, lprun does not start itself again, which would leave the emulator.
export QEMU_LD_PREFIX=$root QEMU_SET_ENV=LD_LIBRARY_PATH=$lib/openblas-openmp
printf '#!/bin/sh\nOMP_WAIT_POLICY=passive exec qemu-aarch64 "%s" "$@"\n' "$build/bin/lprun" >emulated
chmod +x emulated
LPRUN=./emulated exits 0 backends --backend cpu --worker-wrapper qemu-aarch64
says "neon kernels"
same_hashes ./emulated --worker-wrapper qemu-aarch64
