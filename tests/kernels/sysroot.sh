#!/usr/bin/env bash
# sysroot.sh ARCHITECTURE FOLDER PACKAGE...
# Unpacks another architecture's packages, and all that they depend on, in FOLDER/root. Nothing is
# installed. With APT_CONFIG=FOLDER/apt.conf, apt and fetch.sh then see that architecture.
# shellcheck source=tools/dev/common.sh
source "$(dirname "$0")/../../tools/dev/common.sh"

architecture=$1 folder=$2
shift 2
rm -rf "$folder"/{apt,root,unpacking}
mkdir -p "$folder"/apt/{lists,archives}/partial
touch "$folder/apt/status"
export APT_CONFIG=$folder/apt.conf
cat >"$APT_CONFIG" <<END
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Sandbox::User "$(id -un)";
Dir::State "$folder/apt";
Dir::State::status "$folder/apt/status";
Dir::Cache "$folder/apt";
END

say "downloading the $architecture packages"
apt-get -qq update
apt-get -qq -y --no-install-recommends --download-only install "$@"
for package in "$folder"/apt/archives/*.deb; do
    dpkg -x "$package" "$folder/unpacking"
    rm "$package"
done
# The linker would follow an absolute link to this machine's files.
find "$folder/unpacking" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$folder/unpacking$(readlink "$link")" "$link"
done
mv "$folder"/{unpacking,root}
