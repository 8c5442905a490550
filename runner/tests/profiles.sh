#!/usr/bin/env bash
# A departure widens the verdicts where it is declared, and nowhere else.
source "$(dirname "$0")/lib.sh"

one_case tiny.lua 'lp.check(lp.tensor("f32", { 2 ^ -140, 1 }) + lp.tensor("f32", { 2 ^ -140, 1 }))'
flushing=$MISBEHAVING,does=flush
profile() { printf '\xef\xbb\xbf{"format": 1, "departures": [%s]}\r\n' "$1" >profile.json; }

exits 1 tiny.lua --backend "$flushing"
profile '{"operators": ["elementwise"], "formats": ["f32"], "flush_subnormals": true}'
exits 0 tiny.lua --backend "$flushing" --backend cpu --profile profile.json --json report.json
says '"flush_subnormals": true'
holds '.backends[0].departures[0].flush_subnormals' report.json
exits 0 tiny.lua --backend "$flushing,profile=profile.json"
exits 1 tiny.lua --backend "$flushing,profile=strict" --profile profile.json
for elsewhere in '"operators": ["mul"]' '"formats": ["f16"]'; do
  profile "{$elsewhere, \"flush_subnormals\": true}"
  exits 1 tiny.lua --backend "$flushing" --profile profile.json
done

# A gradient's zero may have either sign, so this back end is right every time, with other bits.
cases repeats.lua <<'END'
lp.test "t" { repeats = 2, run = function()
  local x = lp.input("f32", { 13 })
  local out = x + lp.input("f32", { 13 })
  lp.check(lp.grad(out, { x }, 0), out + out)
end }
END
exits 0 repeats.lua --backend "$MISBEHAVING"
exits 1 repeats.lua --backend "$MISBEHAVING,does=vary"
says "varying bits"
profile '{"operators": ["reduction"], "nondeterministic": true}'
exits 1 repeats.lua --backend "$MISBEHAVING,does=vary" --profile profile.json
profile '{"nondeterministic": true}'
exits 0 repeats.lua --backend "$MISBEHAVING,does=vary" --profile profile.json

# refuses DEPARTURE MESSAGE
refuses() {
  profile "$1"
  exits 2 tiny.lua --profile profile.json
  says "$2"
}
refuses '{"flush": true}' 'departure 1: "flush" is not a known key'
refuses '{}, {"formats": ["float32"]}' 'departure 2: "formats" must list formats'
refuses '{"accumulator_bits": 0}' "must be an integer from 3 to 53"
refuses '{' "profile.json: line 1"
echo '{"format": 2}' >profile.json
exits 2 tiny.lua --profile profile.json
says "from a newer lprun"
exits 2 tiny.lua --backend "$MISBEHAVING,does=bad-profile"
says "the profile of"
