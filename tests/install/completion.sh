#!/usr/bin/env bash
# completion.sh BIN_FOLDER bash|zsh
# Types into the real shell, in a terminal, and looks at what Tab makes of it.
set -euo pipefail

export PATH=$1:$PATH
package=$(realpath "$(dirname "$0")/../../tools/package")
scratch=$(mktemp -d)
trap 'tmux -S "$scratch/socket" kill-server; rm -rf "$scratch"' EXIT
cd "$scratch"
touch only-one.cali sources.txt
mkdir sources.d

if [[ $2 == bash ]]; then
    shell='bash --norc' setup="source '$package/completion.bash'"
else
    cp "$package/completion.zsh" _cali-bpf
    shell='zsh -f' setup='fpath+=(~+); autoload compinit; compinit -u -D'
fi
tmux -f /dev/null -S socket new-session -d -x 200 "HISTFILE=/dev/null $shell"

await() {
    for _ in {1..600}; do
        [[ $(tmux -S socket capture-pane -p) != *"$1"* ]] || return 0
        sleep 0.1
    done
    echo "never saw '$1' in:"
    tmux -S socket capture-pane -p
    exit 1
}

# completes TYPED EXPECTED
completes() {
    tmux -S socket send-keys C-u "cali-bpf $1" Tab
    await "cali-bpf $2"
}

tmux -S socket send-keys "$setup; echo \$((6 * 7))ready" Enter
await 42ready
completes 'att' 'attach'
completes 'attach --max-p' 'attach --max-paths'
completes 'attach --marks d' 'attach --marks direct'
completes 'report --format=j' 'report --format=json'
completes 'export --format pp' 'export --format pprof'
completes 'report only' 'report only-one.cali'
completes '--v' '--version'
completes 'run --collector i' 'run --collector in-process'
completes 'fprof --unwind d' 'fprof --unwind dwarf'
completes 'report --source-dir so' 'report --source-dir sources.d/'
