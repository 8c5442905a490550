#!/usr/bin/env bash
# archive.sh BUILD-FOLDER: packs an installation with the shared libraries that it needs, and their
# licences, for a machine that has only glibc and perhaps NVIDIA's libraries.
set -euo pipefail
build=$(realpath "$1")
name=lprun-$("$build/bin/lprun" --version | cut -d' ' -f2)-$(uname -m)
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/$name

cmake --install "$build" --prefix "$root" --strip >/dev/null
mkdir -p "$root/lib/lprun/bundled" "$root/share/licences"

# onednn is built for one installation of its library, which is far larger than the archive.
rm -f "$root/lib/lprun/onednn.so"
GLOBIGNORE=$build/lib/lprun/onednn.so

# shellcheck source=/dev/null
cat >"$root/share/licences/README" <<END
lprun's own licence and notices are in ../doc/lprun. lib/lprun/bundled holds the libraries below,
unchanged from $(source /etc/os-release && echo "$PRETTY_NAME"), and you may replace them. Each line has a library,
the file here with its notice, and the argument for which \`apt-get source\` gives its source.

END

# The build tree's programs say which copy of each library they were linked with.
ldd "$build/bin/lprun" "$build"/lib/lprun/{*.so,lprun-worker} |
  awk '$2 == "=>" && $3 ~ /^\// && $1 !~ /^lib(cu|nv)/ { print $1, $3 }' | sort -u |
  while read -r soname path; do
    file=$(realpath "$path")
    package=$({ dpkg-query --search "$file" "${file#/usr}" 2>/dev/null || true; } | sed -n '1s/:.*//p')
    [ "$package" != libc6 ] || continue
    cp "$file" "$root/lib/lprun/bundled/$soname"
    cp "/usr/share/doc/$package/copyright" "$root/share/licences/$package"
    # shellcheck disable=SC2016 # dpkg's own fields
    dpkg-query --show --showformat "$soname"' ${Package} ${source:Package}=${source:Version}\n' \
      "$package:$(dpkg --print-architecture)"
  done >>"$root/share/licences/README"
# Debian's copyright files refer to these for the full texts.
cp -rL /usr/share/common-licenses "$root/share/licences/"

tar -C "$staging" --owner=0 --group=0 -czf "$build/$name.tar.gz" "$name"
echo "$build/$name.tar.gz"
