#!/usr/bin/env bash
# usage: links.sh SOURCE_DIRECTORY
# Every link, anchor and man page that the manual names is there, and so is every page and
# source file that the code or the manual names. The README lists every page.
set -euo pipefail
cd "$1"
status=0

broken() {
    echo "$*" >&2
    status=1
}

prose() {
    sed -E '/^\x60{3}/,/^\x60{3}/d' "$1"
}

# As GitHub makes them: a repeated one gets a number.
anchors() {
    prose "$1" | sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}' |
        awk '{ print $0 (seen[$0] ? "-" seen[$0] : ""); seen[$0]++ }'
}

for page in README.md docs/*.md; do
    while IFS='#' read -r file anchor; do
        target=${file:+$(dirname "$page")/$file}
        target=${target:-$page}
        if [[ ! -e $target ]]; then
            broken "$page: there is no $file"
        elif [[ $anchor ]] && ! grep -qxF -- "$anchor" <(anchors "$target"); then
            broken "$page: $target has no heading #$anchor"
        fi
    done < <(prose "$page" | grep -oP '\]\(\K(?!https?:)[^)]+')
    [[ $page == README.md ]] || grep -qF "]($page) |" README.md || broken "README.md lacks $page"
done

sources=(README.md bpf docs include loader tests tools usdt)
while IFS=: read -r source name; do
    [[ -e docs/${name#docs/} ]] || broken "$source: there is no $name"
done < <(grep -rIoP '\bdocs/[\w-]+\.md|^\.I \K[\w-]+\.md' "${sources[@]}")
while IFS=: read -r source name; do
    compgen -G "docs/man/$name.[15]" >/dev/null || broken "$source: there is no man page $name"
done < <(grep -rIoP '\bman \Kcali-bpf[a-z-]*[a-z](?![-\w])' "${sources[@]}")
while IFS=: read -r source name; do
    [[ -e $name ]] || broken "$source: there is no $name"
done < <(grep -rIoP '(?<![\w/.<-])(bpf|loader|tests|tools|usdt)/[\w/-]+\.(c|h|def|js|lua|sh)\b' "${sources[@]}")
exit $status
