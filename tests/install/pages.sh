# shellcheck shell=bash
# Runs the commands of a page's ```sh blocks as they stand: one by one, in this shell. Each must
# succeed. Rules say more about the commands that contain their TEXT. A rule that fits no command
# is a failure, so that no check is lost when the page changes.
rule_kinds=() rule_texts=() rule_values=() rule_used=()

add_rule() {
    rule_kinds+=("$1") rule_texts+=("${2:?}") rule_values+=("${3:?}")
}

skip() { add_rule skip "$@"; }     # TEXT REASON: it is not run
before() { add_rule before "$@"; } # TEXT CODE: supplies what it needs
prints() { add_rule prints "$@"; } # TEXT REGEX: a line of its output matches
after() { add_rule after "$@"; }   # TEXT CODE: checks what it did
quits() { add_rule quits "$@"; }   # TEXT REGEX: it gets a terminal, and a q once that shows REGEX

page_fails() {
    echo "$page: $*" >&2
    exit 1
}

# each_rule KIND FUNCTION: calls it with the value of each such rule that fits the command.
each_rule() {
    local index
    for index in "${!rule_kinds[@]}"; do
        [[ ${rule_kinds[index]} == "$1" && $page_command == *"${rule_texts[index]}"* ]] || continue
        rule_used[index]=1
        "$2" "${rule_values[index]}"
    done
}

run_code() {
    echo "  (test) $1"
    local -
    set -E
    trap 'page_fails "around \"$page_command\", this failed: $BASH_COMMAND"' ERR
    eval "$1"
    trap - ERR
}

expect_output() {
    grep -aqE -- "$1" "$page_output" || page_fails "'$page_command' printed nothing like '$1'"
}

note_skip() {
    echo "  (not run: $1)"
    page_runner=
}

note_terminal() {
    page_runner=run_in_terminal awaited=$1
}

run_plainly() {
    eval "$page_command" </dev/null
}

# The terminal has a shell of its own, which does not know this one's last job.
run_in_terminal() {
    local job=$!
    {
        for _ in {1..300}; do
            ! grep -aqE -- "$awaited" "$page_output" || break
            sleep 0.1
        done
        echo q
    } | timeout 60 script -qec "stty rows 40 cols 120; ${page_command//\$!/$job}" /dev/null
}

run_command() {
    local page_command=$1 page_runner=run_plainly awaited='' page_status=0 page_output
    echo "\$ $page_command"
    each_rule skip note_skip
    [[ $page_runner ]] || return 0
    each_rule before run_code
    each_rule quits note_terminal
    page_output=$(mktemp -p "$page_outputs")
    "$page_runner" >"$page_output" 2>&1 || page_status=$?
    tail -n $((page_status ? 100 : 12)) "$page_output" | tr -d '\033'
    ((page_status == 0)) || page_fails "'$page_command' ended with status $page_status"
    each_rule quits expect_output
    each_rule prints expect_output
    each_rule after run_code
}

# Stops the jobs that a failed page has left.
leave_page() {
    jobs -rp | xargs -r kill 2>/dev/null || true
    rm -rf "$page_outputs"
}

run_page() {
    local page=$1 page_lines page_line pending='' index
    page_outputs=$(mktemp -d)
    trap leave_page EXIT
    mapfile -t page_lines <<<"$(sed -nE '/^ *\x60{3}(sh|bash|shell) *$/,/^ *\x60{3} *$/ { /^ *\x60{3}/!p }' "$page")"
    for page_line in "${page_lines[@]}"; do
        [[ $pending || $page_line ]] || continue
        pending+=${pending:+$'\n'}$page_line
        [[ $page_line != *\\ && ! $(bash -n <<<"$pending" 2>&1) ]] || continue # it goes on
        run_command "$pending"
        pending=
    done
    [[ ! $pending ]] || page_fails "'$pending' is not a whole command"
    for index in "${!rule_kinds[@]}"; do
        [[ ${rule_used[index]:-} ]] ||
            page_fails "the rule \"${rule_kinds[index]} '${rule_texts[index]}'\" fits no command that was run"
    done
}
