# shellcheck shell=bash
# Completion of cali-bpf for bash. Commands and options are read from --help, so they never differ.
# An option's choices are those that its description starts with: "a (the default), b or c: ...".

# Prints what --help says of an option, after its name: "=FILE   Write the recording here".
_cali_bpf_option_help() {
    "$1" "$2" --help 2>/dev/null |
        sed -nE "s/^  $3, --[a-z-]+([= ].*)/\\1/p; s/^  (-[a-zA-Z], )?$3([= ].*)/\\2/p"
}

_cali_bpf() {
    local program=$1 word=$2 before=$3 command=${COMP_WORDS[1]} words='' help='' i
    COMPREPLY=()
    # The shell splits --option=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return 0
        fi
    done

    [[ $before =~ ^--?[a-zA-Z][a-z-]*$ ]] && help=$(_cali_bpf_option_help "$program" "$command" "$before")
    if ((COMP_CWORD == 1)) && [[ $word == -* ]]; then
        words='--help --version'
    elif ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        words=$("$program" --help | sed -n '/^Commands:/,/^$/ s/^  \([a-z]*\) .*/\1/p')
    elif [[ $help == =PID* ]]; then
        words=$(cd /proc && echo [0-9]*)
    elif [[ $help == =DIR* ]]; then
        compopt +o default -o dirnames
    elif [[ ${help/ (the default)/} =~ ^=[A-Z]+\ +([a-z-]+(,\ [a-z-]+)*)\ or\ ([a-z-]+)(:|$) ]]; then
        words="${BASH_REMATCH[1]//,/} ${BASH_REMATCH[3]}"
    elif [[ $word == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null |
            sed -nE 's/^  (-[a-zA-Z], )?(--[a-z-]+).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _cali_bpf cali-bpf
