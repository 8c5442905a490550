#!/usr/bin/env bash
# annotations.sh BUILD-FOLDER [lua-language-server]: the annotations have just the names of `lp`; or
# that server, given them, accepts right cases and finds mistakes.
source "$(dirname "$0")/lib.sh"
annotations=$1/share/lprun/lp.lua

if [ $# = 2 ]; then
  needs lua-language-server
  # diagnose FOLDER: leaves the warnings in `out`.
  diagnose() {
    echo "{ \"runtime.version\": \"Lua 5.4\", \"workspace.library\": [\"$PWD/share\"] }" >"$1/.luarc.json"
    lua-language-server --check "$PWD/$1" --logpath "$PWD/log" --metapath "$PWD/meta" >out 2>err
  }
  mkdir share
  cp "$annotations" share
  mkdir right
  cp -r "$SOURCE"/corpus/{*.lua,cast,linalg,paddle,quantization} right
  diagnose right || fail "it rejects right cases"
  cp -r "$SOURCE/corpus" share
  cases wrong/wrong.lua <<'END'
local x = lp.input("f32", { 3 })
lp.check(x:sofmax())
lp.check(lp.cast(x, "f16", 3))
lp.check(lp.quantize(x, "e4m3fn").scale)
lp.check(lp.input(require("corpus.common").packed, { 3 }))
lp.check((x + x):cast("f16", { round = "up" }), lp.quantize(x, { dtype = "i8" }).scales)
END
  ! diagnose wrong || fail "it finds no mistake"
  for line in 3 4 5 6; do says "wrong.lua:$line:"; done
  never_says "wrong.lua:7:"
  exit
fi

# The file is Lua, so lprun itself can hold it against the module.
sed 's/^return lp$/return { lp = lp, Tensor = Tensor, Generator = Generator }/' "$annotations" >annotated.lua
fields() { awk -v class="$1" '$1 == "---@class" { within = $2 == class } within && $1 == "---@field" { print $2 }' "$annotations"; }
set_of() { echo "{ $(fields "$1" | grep -v '^\[' | sed 's/?*$/ = true,/' | tr '\n' ' ') }"; }
cases names.lua <<END
local annotated = require "annotated"
local function same_names(real, listed)
  for name in pairs(real) do assert(listed[name] ~= nil, name .. " is not annotated") end
  for name in pairs(listed) do assert(rawget(real, name) ~= nil, name .. " does not exist") end
end
same_names(lp, annotated.lp)
same_names(lp.witness, annotated.lp.witness)
same_names(lp.formats, $(set_of lp.Formats))
same_names(lp.formats.f32, $(set_of lp.Facts))

lp.test "t" { run = function()
  local x = lp.input("f32", {})
  for name in pairs(lp) do
    local is_method = pcall(function() return x[name] end)
    assert(is_method == (annotated.Tensor[name] ~= nil), name .. " is a method in only one of the two")
  end
  for name in pairs(annotated.Tensor) do assert(x[name]) end
  for name in pairs($(set_of lp.Tensor)) do assert(x[name]) end
  for name in pairs(annotated.Generator) do assert(lp.edges()[name]) end
  lp.check(-x)
end }
END
exits 0 list names.lua
prints names:t
[ "$(fields lp.layer_norm.Attributes | xargs)" = "axis? eps? weight? bias? out?" ] || fail "attributes are missing"
