# shellcheck shell=bash
_infermeter() {
    local line=${COMP_LINE:0:COMP_POINT} words typed candidate
    # Not COMP_WORDS, which bash also splits at the colon of builtin:NAME.
    read -ra words <<<"$line"
    [[ $line != *' ' ]] || words+=("")
    typed=${words[-1]}
    COMPREPLY=()
    while IFS= read -r candidate; do
        if [ "$candidate" = :files ]; then
            compopt -o filenames 2>/dev/null
            mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
        else
            COMPREPLY+=("${candidate#"${typed%"${typed##*:}"}"}")
        fi
    done < <("$1" __complete "${words[@]:1}")
}
complete -F _infermeter infermeter ovmobilebench
