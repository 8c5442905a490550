#!/usr/bin/env bash
# cmake-install.sh BUILD-FOLDER: an installation works wherever it is moved to, and leads nowhere else.
source "$(dirname "$0")/lib.sh"

succeeds cmake --install "$1" --prefix "$PWD/first"
prefix="$PWD/d'été [2] *"
mv first "$prefix"
check_installation "$prefix"
[ -z "$(find "$prefix" -type l)" ] || fail "it holds a link"
grep -q "Apache License" "$prefix/share/doc/lprun/LICENSE" || fail "it lacks the licence"
