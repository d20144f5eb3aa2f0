#!/usr/bin/env bash
# Boots a Debian kernel under QEMU and compares its SRv6 forwarding with our switch's. It installs
# nothing, needs no privilege, and gives the guest no network device.
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ ! -f $1/CMakeCache.txt ]]; then
  echo "usage: $0 BUILD_FOLDER [KERNEL_PACKAGE]" >&2
  exit 2
fi
build=$(realpath "$1")
PATH=$PATH:/usr/sbin:/sbin
for tool in qemu-system-x86_64 cpio xz ip apt-get; do
  command -v "$tool" >/dev/null && continue
  echo "$0: $tool is missing; this check needs Debian with qemu-system-x86, cpio, xz-utils and iproute2" >&2
  exit 2
done
package=${2:-$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')}
if [[ -z $package ]]; then
  echo "$0: apt knows no linux-image-amd64; run apt-get update, or name a kernel package" >&2
  exit 2
fi

cmake --build "$build" --target linux_guest
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

apt-get download -qq -- "$package"
mkdir -p kernel root/proc
dpkg-deb --fsys-tarfile ./*.deb | tar -x -C kernel --wildcards '*/vmlinuz-*' '*/veth.ko*'
xz -dcf "$(find kernel -name 'veth.ko*')" >root/veth.ko
cp "$build/bin/linux_guest" root/init
cp "$(command -v ip)" root/ip
ldd root/init root/ip | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t root
(cd root && find . | cpio --quiet -o -H newc) >initrd

timeout --foreground 600 qemu-system-x86_64 -nodefaults -nic none -display none -serial stdio -no-reboot \
  -accel tcg -cpu max -m 512 -kernel kernel/boot/vmlinuz-* -initrd initrd \
  -append 'console=ttyS0 loglevel=1 panic=-1' </dev/null | tr -d '\r' | tee report
grep -qx PASSED report
