#compdef cali-bpf
# Completion of cali-bpf for zsh. Commands and options are read from --help, so they never differ.
# An option's choices are those that its description starts with: "a (the default), b or c: ...".
setopt local_options extended_glob

local program=$words[1] line action name
local -a commands specs match mbegin mend

if ((CURRENT == 2)) && [[ $PREFIX == -* ]]; then
    compadd -- --help --version
    return
fi
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
    for line in ${(f)"$($program --help)"}; do
        [[ $line =~ '^  ([a-z]+)  +([A-Z].*)' ]] && commands+=("$match[1]:$match[2]")
    done
    _describe command commands
    return
fi

local -i dashes=$words[(i)--]
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

for line in ${(f)"$($program $words[2] --help 2>/dev/null)"}; do
    [[ $line =~ '^  (-[a-zA-Z])?,? ?(--[a-z-]+)(=[^ ]+)? +(.*)' ]] || continue
    local short=$match[1] long=$match[2] value=${match[3]#=} text=${match[4]//(#m)[\[\]\\]/\\$MATCH}
    case $value in
    PID*) action=_pids ;;
    DIR) action=_directories ;;
    *) action=_files ;;
    esac
    [[ ${text/ \(the default\)/} =~ '^([a-z-]+(, [a-z-]+)*) or ([a-z-]+)(:|$)' ]] &&
        action="(${match[1]//,/} $match[3])"
    for name in ${short:+$short${value:++}} $long${value:+=}; do
        specs+=("*${name}[$text]${value:+:${value//:/\\:}:$action}")
    done
done
shift words
((CURRENT--))
_arguments $specs '*:file:_files'
