#!/usr/bin/env bash
# boot.sh KERNEL_FOLDER ARCHIVE SECONDS
# Boots a kernel with pack.sh's archive, prints the command's output and exits with its status.
# shellcheck source=tools/dev/common.sh
source "$(dirname "$0")/../../tools/dev/common.sh"

kernel=$1 archive=$2 seconds=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The kernel unpacks one archive after another.
(cat "$archive" && cd "$kernel" && cpio --quiet -o -H newc -R 0:0 <<<overlay.ko) >"$scratch/initrd"

# Emulated, so that it works on any machine. Multi-threaded emulation has made a guest panic.
if [[ ${CALI_BPF_AARCH64_ROOT:-} ]]; then
    # This board has one serial port, which the kernel gets. The others are on a card.
    machine=(qemu-system-aarch64 -M virt -cpu neoverse-n1 -serial chardev:console
        -device 'pci-serial-4x,chardev2=output,chardev3=status')
    arguments='console=ttyAMA0 kpti=0' # which is slow to emulate
else
    machine=(qemu-system-x86_64 -cpu "${CALI_BPF_QEMU_CPU:-qemu64}"
        -serial chardev:console -serial chardev:output -serial chardev:status)
    # Every emulated CPU reads the host's one counter, which the guest cannot know unless told.
    arguments='console=ttyS0 tsc=reliable'
fi
timeout --foreground "$seconds" "${machine[@]}" -accel tcg,thread=single -smp 2 -m 3G \
    -nodefaults -nic none -display none -no-reboot -kernel "$kernel/vmlinuz" \
    -initrd "$scratch/initrd" -append "$arguments quiet panic=-1 oops=panic" \
    -chardev "file,id=console,path=$scratch/console" -chardev stdio,id=output \
    -chardev "file,id=status,path=$scratch/status" </dev/null &
qemu=$!
trap 'kill "$qemu"' INT TERM

if ! wait "$qemu"; then
    problem="the guest hung for $seconds seconds, or QEMU was stopped"
elif [[ ! -s $scratch/status ]] || grep -q 'Kernel panic' "$scratch/console"; then
    problem="the guest crashed"
else
    exit "$(<"$scratch/status")"
fi
tail -n 60 "$scratch/console" >&2
fail "$problem"
