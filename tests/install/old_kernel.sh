#!/usr/bin/env bash
# old_kernel.sh PREFIX
# As root on Linux 5.10: `doctor` names what that lacks, `run` falls back, and all without BPF works.
set -euo pipefail
trap 'echo "old_kernel.sh: failed at line $LINENO: $BASH_COMMAND" >&2' ERR

prefix=$1
use=$(dirname "$0")/use.sh
cd /tmp
"$prefix/bin/cali-bpf" doctor >doctor.txt 2>&1 && false
cat doctor.txt
awk '$2 == "MISSING" { print $1 }' doctor.txt | sort | xargs |
    diff - <(echo bpf-atomics bpf-cookies bpf-helpers bpf-loop sleepable-uprobes switch-state)

"$prefix/bin/cali-bpf" run -o true.cali -- true 2>&1 | tee run.txt
grep -q 'so the in-process collector records' run.txt

"$use" "$prefix" in-process
setpriv --reuid nobody --regid nogroup --clear-groups "$use" "$prefix" in-process
