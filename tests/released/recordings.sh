#!/usr/bin/env bash
# usage: recordings.sh PROGRAM
# What a release wrote still opens, and its report has every field that it had, with the same value.
# The files in format-N are never written again.
set -euo pipefail
program=$(realpath "$1")
cd "$(dirname "$0")"
status=0

for recording in format-*/*.cali; do
    changed=$("$program" report --format json "$recording" |
        jq -r --slurpfile stored "${recording%.cali}.json" '. as $now | $stored[0] as $before
            | $before | paths(type != "object" and type != "array") | . as $field
            | [$before, $now | getpath($field)] | select(.[0] != .[1])
            | "  \($field | join(".")): \(.[0]) is now \(.[1])"')
    [[ $changed ]] || continue
    printf '%s\n' "$recording" "$changed" >&2
    status=1
done
exit $status
