#!/usr/bin/env bash
# man.sh BUILD-FOLDER: the man page is sound roff, and has every command and option of --help.
source "$(dirname "$0")/lib.sh"
needs groff

exits 0 --help
sed -n 's/^  \(-o,\|   \) \(--[a-z-]*\).*/\2/p' out | grep -v '^--usage' >options
sed -n 's/^  \([a-z]\+\)  *[a-z].*/\1/p' out >commands
[ "$(wc -l <options)" -gt 20 ] || fail "--help has no options"
[ "$(wc -l <commands)" -gt 10 ] || fail "--help has no commands"

succeeds groff -man -ww -Tascii -P -cbou "$1/share/man/man1/lprun.1"
[ ! -s err ] || fail "groff has warnings"
while read -r name; do
  grep -qE -- "^ {4,7}(-o, )?$name( |$)" out || fail "it has no entry for $name"
done < <(cat options commands)
while read -r name; do says "lprun $name "; done <commands
says "Options: --suite --profile"
never_says "{{"
