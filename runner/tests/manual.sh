#!/usr/bin/env bash
# The manual's Lua cases pass, and its profile loads.
source "$(dirname "$0")/lib.sh"

awk '/^```(lua|json)$/ { file = "example-" ++count "." substr($0, 4); next }
     /^```/ { file = "" } file { print >file }' "$SOURCE/README.md" "$SOURCE"/docs/*.md

for example in example-*.lua; do
  exits 0 "$example" --backend cpu
done
sums sums.lua
grep -l '"departures": \[$' example-*.json >profiles
while read -r example; do
  exits 0 sums.lua --backend cpu --profile "$example"
done <profiles
