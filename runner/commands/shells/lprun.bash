# shellcheck shell=bash
# Completion of lprun for bash. `lprun --complete` has status 1 where a file would do too.

_lprun() {
  local words offers word
  # COMP_WORDS would be split at = and :. The dot keeps a last word that is empty.
  # shellcheck disable=SC2162 # a backslash does escape a space here
  read -a words <<<"${COMP_LINE:0:COMP_POINT}."
  words[-1]=${words[-1]%.}
  COMPREPLY=()
  if ! offers=$("${words[0]/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null); then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$2")
  fi
  while IFS=$'\t' read -r word _; do
    [ -z "$word" ] || COMPREPLY+=("${word#"${words[-1]%"$2"}"}") # bash replaces only $2
  done <<<"$offers"
  [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace 2>/dev/null
  return 0
}
complete -F _lprun lprun
