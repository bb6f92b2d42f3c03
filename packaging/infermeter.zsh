#compdef infermeter ovmobilebench
local -a candidates
candidates=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}")"})
(( ${candidates[(Ie):files]} )) && _files
compadd -- ${candidates:#:files}
