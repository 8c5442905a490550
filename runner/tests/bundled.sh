#!/usr/bin/env bash
# lprun's own corpus from another folder: @corpus, the default path, and its helpers.
source "$(dirname "$0")/lib.sh"

exits 0 list "$SOURCE/corpus" --tier quick
mv out all
exits 0 list @corpus --tier quick
cmp all out || fail "@corpus is another corpus"
never_says "no PATH"
exits 0 list --tier quick
cmp all out || fail "the default is another corpus"
[ "$(grep -c "no PATH" err)" = 1 ] || fail "it did not say once which cases it took"

sums mine.lua
exits 0 list @corpus/paddle/bmm.lua mine.lua
says "paddle/bmm:"
says "mine:add:n=13"
never_says "cast/"

# Nothing stands in for a path that is wrong, and lock writes only where it is told to.
exits 0 mine.lua --backend cpu --junit report.xml
exits 2 corpus/cast --tier quick --junit report.xml
says "lprun's own is @corpus/cast"
[ ! -s report.xml ] || fail "an earlier run's report speaks for this one"
exits 2 @corpus/casts
says "corpus/casts: No such file"
exits 2 @corpuses
says "@corpuses: No such file"
exits 2 lock
says "lock needs"
sums corpus/a.lua
sums @corpus/b.lua
exits 0 list corpus ./@corpus
prints {a,b}:add:n={12,13,14}

# The user's `common` and the bundled one, which `calls` requires, keep apart in either order.
echo 'return { mine = true }' >common.lua
for order in '"common", "corpus.calls"' '"corpus.calls", "common"'; do
  cases helped.lua <<END
for _, name in ipairs { $order } do require(name) end
local common = require "corpus.common"
assert(require("common").mine and not common.mine and common == require "corpus.common")
lp.test "t" { matrix = { dtype = common.packed }, run = function(p) lp.check(-lp.input(p.dtype, { 3 })) end }
END
  exits 0 helped.lua --backend cpu
  ends_with "3 passed, 0 failed, 0 skipped"
done

# A corpus/ in the user's own root comes first.
echo 'return { packed = { "f32" } }' >corpus/common.lua
exits 0 list helped.lua
prints helped:t:dtype=f32

one_case wrong.lua 'require "sizes"'
exits 2 wrong.lua
says "lprun's own is \"corpus.sizes\""
one_case wrong.lua 'require "corpus.size"'
exits 2 wrong.lua
says 'wrong.lua:3: cannot require "corpus.size"'
