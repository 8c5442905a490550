#!/usr/bin/env bash
# installed.sh PREFIX [certify]: an installation serves its three users from another folder, through
# a link. It needs only a bare system, and minisign to certify.
source "$(dirname "$0")/lib.sh"
prefix=$1
mkdir "ö links"
ln -s "$prefix/bin/lprun" "ö links/lprun"
PATH="$PWD/ö links:$PATH"
LPRUN=lprun

# Someone who runs the corpus.
exits 1 --complete --backend ""
for name in cpu cuda-host emulated faulty numpy torch; do
  grep -q "^$name"$'\t' out || fail "it lacks the back end $name"
done
never_says stand-in
exits 0 --tier quick --filter 'paddle/*' --backend cpu --backend emulated
never_says "not yet locked"
exits 0 list --suite mx
exits 1 @corpus/cast/values.lua --filter from=f64,to=bf16 --backend faulty,fault=f64-to-bf16-through-f32
says "at $prefix/share/lprun/corpus/cast/values.lua:"
repeat=$(sed -n 's/^  repeat: //p' out | head -n 1)
! bash -c "$repeat" >out 2>err || fail "the command that repeats a failure passed"
ends_with "0 passed, 1 failed, 0 skipped"
exits 0 list @corpus/bench --tier full

# Someone who adds a case.
cases "mes cas/mine.lua" <<'END'
local common = require "corpus.common"
require "corpus.calls"
lp.test "t" { matrix = { dtype = common.packed }, run = function(p) lp.check(-lp.input(p.dtype, { 3 })) end }
END
exits 0 "mes cas" --backend cpu
ends_with "3 passed, 0 failed, 0 skipped"

for pattern in 'man/man1/lprun.1*' bash-completion/completions/lprun 'zsh/*/_lprun' \
  fish/vendor_completions.d/lprun.fish lprun/lp.lua doc/lprun/docs/installing.md; do
  [ -n "$(find "$prefix/share" -path "*/share/$pattern" -size +0)" ] || fail "it lacks share/$pattern"
done
for notice in "the lprun authors" "Apache License" "D. E. Shaw Research" "SUCH DAMAGE"; do
  grep -qF "$notice" "$prefix/share/doc/lprun/copyright" || fail "its notices lack $notice"
done
[ ! -e "$prefix/lib/lprun/cuda.so" ] || grep -q NVIDIA "$prefix/share/doc/lprun/copyright" ||
  fail "its notices lack the CUDA runtime"

# A vendor.
[ "${2:-}" = certify ] || exit 0
succeeds minisign -G -W -p lab.pub -s lab.key
exits 0 certify --suite mx --backend cpu --key lab.key -o certificate
exits 0 verify certificate --public-key lab.pub
says "is verified"
