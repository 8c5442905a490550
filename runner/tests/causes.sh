#!/usr/bin/env bash
# causes.sh [others]: at least 80% of the numerical seeded faults get their right name, and no fault gets
# a wrong one. Each runs on every small case in its formats, in its own folder and in those of the plain
# arithmetic. With `others`, the other faults run instead, each on its own file if that has small cases.
source "$(dirname "$0")/lib.sh"

named=0
numerical=0
while IFS='|' read -r fault kind file selection _; do
  case $kind in
  "cast rounding" | "range ends" | "narrow sums") places='^$' numerical=$((numerical + 1)) ;;
  *) places='^(wrong only in the (first|last) |depends on history$)' ;;
  esac
  [ "$([ "$places" = '^$' ] || echo others)" = "${1:-}" ] || continue

  formats=$(grep -oE '\b(dtype|from|to)=[^ ]+' <<<"$selection" | paste -sd, || true)
  paths=("$SOURCE/corpus/$file.lua")
  [[ $places != '^$' && $selection != *large* ]] || paths=("$SOURCE/corpus/"{"${file%/*}",cast,elementwise,reduction,linalg})
  "$LPRUN" "${paths[@]}" --filter "${formats:-*:${selection%% *}*}" --exclude '*large*' \
    --backend "faulty,fault=$fault" --timeout 2 --json report.json >out 2>err || [ $? = 1 ] || fail "$fault did not run"
  jq -r '[.cases[].cause | values] | unique[]' report.json >given
  sed -n "s/^$fault | //p" "$SOURCE/runner/tests/causes.txt" | sed 's/ | /\n/g' >true-names
  wrong=$(grep -vxFf true-names given | grep -vE "$places" || true)
  [ -z "$wrong" ] || fail "$fault was called: $wrong"

  [ "$places" = '^$' ] || continue
  if head -n 1 true-names | grep -qxFf - given; then
    named=$((named + 1))
  else
    echo "$fault does not get its right name"
  fi
done < <(sed -n '/^[a-z]/s/ | /|/gp' "$SOURCE/kernels/faulty/tests/faults.txt")

[ -z "${1:-}" ] || exit 0
echo "$named of $numerical numerical faults get their right name"
[ $numerical -gt 0 ] || fail "no fault was tried"
[ $((named * 100)) -ge $((numerical * 80)) ] || fail "that is under 80%"
