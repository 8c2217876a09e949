#!/usr/bin/env bash
# fetch.sh META_PACKAGE FOLDER
# Leaves vmlinuz and overlay.ko of the kernel that the package stands for in FOLDER. Nothing is
# installed.
# shellcheck source=tools/dev/common.sh
source "$(dirname "$0")/../../tools/dev/common.sh"

meta_package=$1 folder=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
((EUID != 0)) || chown _apt . # the user that apt downloads as

download() {
    local package
    package=$(apt-cache depends "$meta_package" | sed -n 's/^ *Depends: \(linux-image-\)/\1/p')
    [[ $package ]] && say "downloading $package" && apt-get -qq download "$package"
}

# Debian drops a kernel from its archive when a newer one comes, so old lists are of no use.
if ! download; then
    say "updating apt's lists"
    as_root apt-get -qq update
    download || fail "cannot download $meta_package: are Debian 12's security updates enabled?"
fi
dpkg -x ./*.deb .

mkdir -p "$folder"
module=$(find . -name 'overlay.ko*')
case $module in
*.xz) busybox xzcat "$module" >"$folder/overlay.ko" ;;
*) cp "$module" "$folder/overlay.ko" ;;
esac
mv boot/vmlinuz-* "$folder/vmlinuz"
