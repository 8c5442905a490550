# shellcheck shell=bash
# What the tests of installations and of other builds share.
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# needs COMMAND...: skips the test unless they are all there.
needs() {
  local name
  for name; do command -v "$name" >/dev/null || exit 77; done
}

# check_installation PREFIX [certify]
check_installation() { bash "$SOURCE/runner/tests/install/installed.sh" "$@"; }

# same_hashes PROGRAM [OPTION...]: another build of lprun has this one's bits on the quick tier.
same_hashes() {
  local file
  exits 0 "$SOURCE/corpus" --tier quick --backend cpu --record base.json
  LPRUN=$1 exits 0 "$SOURCE/corpus" --tier quick --backend cpu --baseline base.json "${@:2}"
  says " 0 new, 0 removed, 0 redefined, 0 not compared"
  never_says "not yet locked"

  # The lock holds only tests that run whole, so both builds also pin a copy cut down to the tier.
  exits 0 list "$SOURCE/corpus" --tier quick
  mv out ids
  cp -r "$SOURCE/corpus" quick
  rm quick/lprun.lock
  { echo "local tests = {" && cut -d: -f1,2 ids | uniq | sed 's/.*/["&"] = true,/' && echo "}" &&
    cat "$SOURCE/runner/tests/install/only-quick.lua.in"; } >quick/only-quick.lua
  for file in quick/*/*.lua; do
    sed -i "1i require 'only-quick' '${file:6:-4}'" "$file"
  done
  exits 0 list quick --tier full
  cmp ids out || fail "the copy is not the quick tier"
  exits 0 lock quick
  mv quick/lprun.lock native.lock
  LPRUN=$1 exits 0 lock quick
  never_says "did not run whole"
  diff native.lock quick/lprun.lock >out || fail "programs, inputs or reference results differ"
}
