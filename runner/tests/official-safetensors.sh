#!/usr/bin/env bash
# lprun and the official safetensors package read each other's files, and the manual's far side works.
official=$(dirname "$0")/official_safetensors.py
source "$(dirname "$0")/lib.sh"
python=$1

"$python" "$official" write
cases both.lua <<'END'
local names = { "f64", "f32", "f16", "bf16", "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e2m1",
  "i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8", "bool" }
lp.test "cast" { matrix = { dtype = names }, run = function(p)
  local x, values = lp.load("theirs.safetensors", p.dtype), lp.load("theirs.safetensors", p.dtype .. " values")
  assert(x.dtype == p.dtype)
  lp.expect(x:cast "f64", values)
  lp.expect(values:cast(p.dtype), x)
end }
END
exits 0 export both.lua -o both
"$python" "$official" answer both
exits 0 import both
ends_with "17 passed, 0 failed, 1 skipped"

exits 0 export "$SOURCE/corpus" --tier quick -o quick
"$python" "$official" check quick

exits 0 export "$SOURCE/corpus/elementwise" --filter dtype=f32 --max-size 1 -o job
awk '/^```/ { on = $0 == "```python"; next } on' "$SOURCE/docs/exchange.md" >answer.py
"$python" -W ignore answer.py job
exits 0 import job --json report.json
holds '.summary.passed > 20' report.json
sed -i 's/"sub": np.subtract/"sub": np.add/' answer.py
"$python" -W ignore answer.py job
exits 1 import job
says "wrong value"
