# Completion of lprun for fish. `lprun --complete` has status 1 where a file would do too.

function __lprun_complete
    set -l words (commandline -opc)
    command $words[1] --complete $words[2..] (commandline -ct | string collect --allow-empty) 2>/dev/null
end

complete -c lprun -f -a '(__lprun_complete)'
complete -c lprun -F -n 'not __lprun_complete >/dev/null'
