# shellcheck shell=bash
# What the test scripts share. Each runs in a fresh folder, with LPRUN, MISBEHAVING and SOURCE set.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  printf 'FAILED at %s:%s: %s\nlprun printed:\n' "${BASH_SOURCE[-1]}" "${BASH_LINENO[-2]}" "$*"
  tail -n 25 out err || true
  exit 1
}

# exits STATUS ARGUMENT...: runs lprun, and keeps what it prints in `out` and `err`.
exits() {
  local status=0
  "$LPRUN" "${@:2}" >out 2>err || status=$?
  [ $status = "$1" ] || fail "lprun ${*:2} gave status $status, not $1"
}

# succeeds COMMAND...: keeps what it prints in `out` and `err`.
succeeds() { "$@" >out 2>err || fail "$* failed"; }

says() { grep -qF -- "$1" out err || fail "it did not say: $1"; }
never_says() { ! grep -qF -- "$1" out err || fail "it said: $1"; }
ends_with() { [ "$(tail -n 1 out)" = "$1" ] || fail "its last line is not: $1"; }
prints() { [ "$(cat out)" = "$(printf '%s\n' "$@")" ] || fail "it did not print just: $*"; }

# holds FILTER [FILE]: a jq filter is true of the JSON that lprun printed, or of a file.
holds() { jq -e "$1" "${2:-out}" >/dev/null || fail "not true: $1"; }

# publish: sets `url` to a git repository that holds the source as it is now, without ignored files.
publish() {
  local git=(git --git-dir "$scratch/lprun.git" --work-tree "$SOURCE" -c user.name=test -c user.email=)
  git init --quiet --bare lprun.git
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --no-verify --no-gpg-sign --message Snapshot
  # shellcheck disable=SC2034 # for the caller
  url=file://$scratch/lprun.git
}

# cases FILE: writes standard input to a Lua file, whose second line is its first.
cases() {
  mkdir -p "$(dirname "$1")"
  { echo 'local lp = require "lp"' && cat; } >"$1"
}

# one_case FILE BODY: a file whose one test, `t`, has this body on line 3.
one_case() { printf 'lp.test "t" { run = function()\n%s\nend }\n' "$2" | cases "$1"; }

# Three cases for the misbehaving back end, which does its deed at length 13.
sums() {
  cases "$1" <<'END'
lp.test "add" {
  matrix = { n = { 12, 13, 14 } },
  run = function(p)
    lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n }))
  end,
}
END
}

# tensors FILE HEADER HEX...: writes a safetensors file, with an ASCII header and this data.
tensors() {
  local length
  length=$(printf '%016x' "${#2}" | fold -w 2 | tac)
  { bytes "$length" && printf %s "$2" && bytes "${@:3}"; } >"$1"
}
bytes() { printf %b "$(tr -d ' \n' <<<"$*" | sed 's/../\\x&/g')"; }
