#!/usr/bin/env bash
# completion.sh bash|zsh|fish: what a line becomes when its user presses Tab, in the real shell.
source "$(dirname "$0")/lib.sh"
shell=$1 scripts=$SOURCE/runner/commands/shells
needs "$shell" script
PATH=$(dirname "$LPRUN"):$PATH
mkdir "mes cas"
touch "mes cas/"{mine.lua,zebra.json}

# Each line is typed, then Tab, then X, and must give the words after the bar.
cat >table <<'END'
cert|certify X
--tie|--tier X
--tier qu|--tier quick X
--tier=st|--tier=standard X
--tier full ver|--tier full verify X
list ver|list verX
list --back|list --backX
verify --pub|verify --public-key X
--backend emu|--backend emulated X
--backend to|--backend torch X
--suite tr|--suite training@1 X
--profile str|--profile strict X
@c|@corpus/X
@corpus/lin|@corpus/linalg/X
list @corpus/linalg/gem|list @corpus/linalg/gemm.lua X
mes|mes cas/X
mes\ cas/m|mes cas/mine.lua X
--json mes\ cas/z|--json mes cas/zebra.json X
--json=mes\ cas/z|--json=mes cas/zebra.json X
export -o mes|export -o mes cas/X
--seed mes|--seed mesX
END

if [ "$shell" = fish ]; then
  while IFS='|' read -r typed wanted; do
    # shellcheck disable=SC2016 # for fish
    found=$(fish --no-config -c 'source $argv[1]; complete -C "lprun $argv[2]"' "$scripts/lprun.fish" "$typed" | cut -f1)
    wanted=${wanted%X}
    if [ "$wanted" = "$typed" ]; then [ -z "$found" ]; else [[ -n $found && ${wanted% } = *"$found" ]]; fi ||
      fail "$typed gives $found"
  done <table
  exit
fi

# `show` takes the place of lprun once the line is complete.
# shellcheck disable=SC2016 # for that shell
echo 'show() { shift; echo "$*" >>completed; }' >setup
if [ "$shell" = bash ]; then
  echo "source '$scripts/lprun.bash'" >>setup
  start="bash --norc --noprofile"
else
  echo "bindkey -e; fpath=('$scripts' \$fpath); autoload compinit; compinit -u -D" >>setup
  start="zsh -f"
fi
{ echo ". ./setup" && cut -d'|' -f1 table | sed 's/.*/lprun &\tX\x01show /' && echo exit; } >keys
HOME=$PWD INPUTRC=/dev/null TERM=dumb timeout 60 script --quiet --command "$start" /dev/null <keys >out 2>err
cut -d'|' -f2 table | diff - completed >out || fail "some lines were completed otherwise"
