#!/usr/bin/env bash
# usage: layers.sh SOURCE_DIRECTORY
# Dependencies run one way, as docs/architecture.md says.
set -euo pipefail
cd "$1"
status=0

broken() {
    echo "$*" >&2
    status=1
}

# Each folder, and what it and the folders within it may include: only ones that are listed before.
declare -A may_use
while read -r folder others; do
    for other in $others; do
        [[ -v may_use[$other] ]] || broken "layers.sh: $folder may not rest on $other, a later one"
    done
    may_use[$folder]=" $folder $others "
done <<'END'
usdt
bpf
tools/profile
loader         usdt bpf tools/profile
tools/config   tools/profile
tools/live     tools/profile
tools/page     tools/profile
tools/report   tools/profile
tools/query    tools/profile tools/report
tools/advisor  tools/profile tools/report tools/query tools/live
tools/diff     tools/profile tools/report tools/page
tools/bench    tools/profile tools/report tools/diff
tools/export   tools/profile tools/report tools/page tools/advisor
tools/serve    tools/profile tools/report tools/live
tools/top      tools/profile tools/report tools/live
tools/cli      usdt loader tools/profile tools/report tools/query tools/advisor tools/diff tools/bench tools/export tools/config tools/live tools/serve tools/top
tools/library  loader tools/profile tools/report tools/live tools/cli
collector      usdt bpf loader tools/profile tools/config tools/cli
END

# lines PATTERN FOLDER...: FILE:MATCH for the C in them.
lines() {
    grep -roP --include='*.[ch]' "$@"
}

forbid() {
    while IFS= read -r line; do
        broken "$line: $1"
    done < <(lines "${@:2}")
}

includes=$(lines '^\s*#\s*include "\K[^"]+/[^"]+' bpf collector loader tools usdt)
folder='^(tools/[^/]+|[^/]+)'
while IFS=: read -r file header; do
    [[ $file =~ $folder ]] && from=${BASH_REMATCH[0]}
    [[ $header =~ $folder ]] && to=${BASH_REMATCH[0]}
    [[ ${may_use[$from]:-} == *" $to "* ]] || broken "$file:$header: $from may not use $to"
done <<<"$includes"
tr : ' ' <<<"$includes" | tsort >/dev/null || broken "those headers include each other"

forbid "only bpf/ and the loader know libbpf" 'include [<"]\K(bpf/(bpf|btf|libbpf)\w*|\w+\.skel)\.h' \
    collector include tools usdt
forbid "the loader knows no format of output" \
    'include [<"]\K(tools/profile/(encode|decode|reader|writer|output|schema)|jansson|libsmartcols)\.h' loader
forbid "what programs link or include needs only libc" \
    'include <\K(glib|gio/|gelf|libelf|elfutils/|zlib|jansson)[^>]*' include usdt
forbid "only the command prints or exits" --exclude-dir=cli \
    '^(?!\s*/?\*).*?\K\b((v?printf|puts|putchar|perror|exit|g_print(err)?)\(|std(out|err)\b(?=\s*[,);]))' \
    loader tools
exit $status
