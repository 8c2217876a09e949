#!/usr/bin/env bash
# usage: layers.sh SOURCE_DIRECTORY
# The layout is that of docs/architecture.md, and dependencies run one way.
set -euo pipefail
cd "$1"
status=0

broken() {
    echo "$*" >&2
    status=1
}

# Each folder, and what it and the folders within it may include: only ones that are listed before.
model='loader/base loader/model'
reading="$model tools/cali tools/analysis tools/report"
recording='loader loader/tables loader/symbols loader/attach loader/probes'
declare -A may_use
while read -r folder others; do
    for other in $others; do
        [[ -v may_use[$other] ]] || broken "layers.sh: $folder may not rest on $other, a later one"
    done
    may_use[$folder]=" $folder $others "
done <<END
usdt
bpf
loader/base
loader/model    loader/base
loader/tables   usdt bpf $model
loader/symbols  usdt bpf loader/base
loader/perf     bpf $model loader/tables
loader/attach   usdt bpf $model loader/tables loader/symbols loader/perf
loader/samples  bpf $model loader/tables loader/symbols loader/perf loader/attach
loader/probes   usdt bpf $model loader/tables loader/symbols loader/attach
loader          usdt $model loader/tables loader/symbols loader/perf loader/attach loader/samples loader/probes
tools/cali      $model
tools/analysis  $model tools/cali
tools/report    $model tools/analysis
tools/query     $model tools/cali tools/report
tools/advisor   $reading tools/query
tools/export    $reading
tools/html      $reading tools/advisor tools/export
tools/diff      $reading tools/html
tools/bench     $reading loader/symbols tools/diff
tools/recipes   usdt $reading loader/tables tools/query
tools/session   usdt $reading loader/tables loader/probes tools/query tools/recipes
tools/serve     $reading tools/session
tools/top       $reading tools/session
tools/collector usdt bpf $model loader/tables loader/samples tools/cali tools/analysis tools/query tools/recipes tools/session
tools/library   $reading $recording tools/recipes tools/session
tools/cli       usdt $reading $recording tools/query tools/advisor tools/export tools/html tools/diff tools/bench tools/recipes tools/session tools/serve tools/top
END

for file in */CMakeLists.txt; do
    [[ $file =~ ^(bpf|loader|tests|tools|usdt)/ ]] || broken "${file%/*} does not belong at the top level"
done

# lines PATTERN FOLDER...: FILE:MATCH for the C in them.
lines() {
    grep -roP --include='*.[ch]' "$@"
}

forbid() {
    while IFS= read -r line; do
        broken "$line: $1"
    done < <(lines "${@:2}")
}

includes=$(lines '^\s*#\s*include "\K[^"]+/[^"]+' bpf loader tools usdt)
folder='^((tools|loader)/[^/.]+|[^/]+)/'
while IFS=: read -r file header; do
    [[ $file =~ $folder ]] && from=${BASH_REMATCH[1]}
    [[ $header =~ $folder ]] && to=${BASH_REMATCH[1]}
    [[ ${may_use[$from]:-} == *" $to "* ]] || broken "$file:$header: $from may not use $to"
done <<<"$includes"
# A module is a header with the source file of its name.
sed -E 's/\.[ch]:/ /; s/\.h$//' <<<"$includes" | tsort >/dev/null ||
    broken "those modules use each other"

libbpf='include [<"]\K(bpf/(bpf|btf|libbpf)\w*|\w+\.skel)\.h'
forbid "reading tables and files needs no libbpf" "$libbpf" \
    include usdt tools loader/{base,model,tables,symbols} loader/samples/*.[ch] bpf/fold
forbid "the loader knows no format of output" 'include <\Kjansson\.h' loader
forbid "what programs link or include needs only libc" \
    'include <\K(glib|gio/|gelf|libelf|elfutils/|zlib|jansson)[^>]*' include usdt
forbid "only the command, the collector and what they share print or exit" --exclude-dir={cli,collector,session} \
    '^(?!\s*/?\*).*?\K\b((v?printf|puts|putchar|perror|exit|g_print(err)?)\(|std(out|err)\b(?=\s*[,);]))' \
    loader tools
while IFS= read -r line; do
    broken "$line: a target compiles its own folder's sources, and links the others' targets"
done < <(grep -rnP --include=CMakeLists.txt '(\.\./|SOURCE_DIR\}/)\S+\.c\b|TARGET_FILE:cali-bpf-' loader tools)
exit $status
