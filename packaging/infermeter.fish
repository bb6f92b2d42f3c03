function __infermeter_candidates
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    for candidate in ($words[1] __complete $words[2..-1] "$typed")
        if test "$candidate" = :files
            __fish_complete_path "$typed"
        else
            printf '%s\n' $candidate
        end
    end
end
complete -c infermeter -f -a '(__infermeter_candidates)'
