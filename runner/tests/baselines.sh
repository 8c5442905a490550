#!/usr/bin/env bash
# A baseline fails changed and newly skipped cases by name, and only counts the other changes.
source "$(dirname "$0")/lib.sh"

cases zeros.lua <<'END'
lp.test "grad" { matrix = { n = { 12, 13 } }, run = function(p)
  local x = lp.input("f32", { p.n })
  lp.check(lp.grad(x + lp.input("f32", { p.n }), { x }, 0))
end }
END
exits 0 zeros.lua --backend "$MISBEHAVING" --seed 5 --record base.json
holds '.format == 1 and .seed == 5 and .backends.misbehaving.device == "a test bench"' base.json

exits 0 zeros.lua --backend "$MISBEHAVING" --baseline base.json
says "baseline: 2 unchanged, 0 changed"
exits 0 zeros.lua --backend "$MISBEHAVING,does=negate-zero"
exits 1 zeros.lua --backend "$MISBEHAVING,does=negate-zero" --baseline base.json
says "FAILED zeros:grad:n=13 on misbehaving: changed bits"
ends_with "1 passed, 1 failed, 0 skipped"
exits 1 zeros.lua --backend "$MISBEHAVING,does=skip" --baseline base.json
says "FAILED zeros:grad:n=13 on misbehaving: newly skipped"
exits 0 zeros.lua --backend cpu --baseline base.json
says "recorded on another device: a test bench"

echo '{"format": 1, "departures": [{"nondeterministic": true}]}' >loose.json
exits 0 zeros.lua --backend "$MISBEHAVING,does=negate-zero" --baseline base.json --profile loose.json
says "2 not compared"

exits 0 zeros.lua --backend "$MISBEHAVING" --baseline base.json --filter n=12
says "1 unchanged, 0 changed, 0 newly skipped, 0 new, 0 removed"
sed -i 's/12, 13/13, 14/; s/, 0))/, 1))/' zeros.lua
exits 0 zeros.lua --backend "$MISBEHAVING" --baseline base.json
says "0 changed, 0 newly skipped, 1 new, 1 removed, 1 redefined"

exits 2 zeros.lua --baseline base.json --seed 6
says "recorded with seed 5"
cp base.json before.json
exits 2 zeros.lua --backend "$MISBEHAVING,does=skip-all" --record base.json
cmp base.json before.json || fail "a run that judged nothing replaced the baseline"
head -c 100 base.json >cut.json
exits 2 zeros.lua --baseline cut.json
says "cut.json:"
jq '.backends[].cases["zeros:grad:n=13"].inputs |= .[1:]' base.json >damaged.json
exits 2 zeros.lua --baseline damaged.json
says "zeros:grad:n=13 lacks its status or a hash"
jq '.format = 2' base.json >newer.json
exits 2 zeros.lua --baseline newer.json
says "from a newer lprun"

# Format 1, with hashes that no later lprun may change.
one_case stored.lua 'lp.check(lp.input("f32", { 5 }, lp.normal(0, 1)):cast("bf16") * lp.input("bf16", { 2, 5 }))'
exits 0 stored.lua --backend cpu --baseline "$SOURCE/runner/tests/baseline-1.json"
says "baseline: 1 unchanged"
