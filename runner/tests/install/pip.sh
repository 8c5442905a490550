#!/usr/bin/env bash
# The Python package installs from a wheel and from a git URL, and works so installed.
source "$(dirname "$0")/lib.sh"
needs git python3
publish
package=kernels/vendors/python
python="$PWD/mon énv/bin/python"
succeeds python3 -m venv "mon énv"

cat >mine.py <<'END'
import lprun

backend = lprun.Backend("mine")
backend.operator("add", formats=["f32"])(lambda x, y: x + y)
END
sums sums.lua

check_package() {
  succeeds "$python" -m pip show --files lprun
  says "Version: $("$LPRUN" --version | cut -d' ' -f2)"
  says LICENSE
  sed -n 's/^  \(lprun\/.*\)/\1/p' out | grep -v __pycache__ | sort >installed
  git --git-dir lprun.git ls-tree -r --name-only "HEAD:$package" lprun | sort | diff - installed >out ||
    fail "its files are not the package's"
  succeeds "$python" -c 'import mine, lprun.adapters.numpy.operators; print(lprun.__file__)'
  says "mon énv/lib/"
  LPRUN_PYTHON=$python exits 0 sums.lua --backend mine.py --backend numpy
  ends_with "6 passed, 0 failed, 0 skipped"
}

succeeds git clone "$url" clone
succeeds "$python" -m pip wheel --no-deps "clone/$package"
rm -r clone
succeeds "$python" -m pip install lprun-*.whl
check_package

succeeds "$python" -m pip uninstall --yes lprun
succeeds "$python" -m pip install "git+$url#subdirectory=$package"
check_package
