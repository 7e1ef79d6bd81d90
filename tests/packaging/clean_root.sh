#!/usr/bin/env bash
# Has apt install scripts/package's packages in a bare Debian 12, one after another and without what
# they only recommend, and uses each there. It needs root and debootstrap.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase bookworm "$root" >/dev/null
cp build/packages/*_"$(dpkg --print-architecture)".deb "$root/tmp/"

unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" \
  env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive bash -euxc '
cd /tmp
mount -t sysfs -o ro sysfs /sys
add() { apt-get -qq install -y --no-install-recommends "$@" >/dev/null; }
apt-get -qq update

add ./ferry_*.deb
ferry doctor

add ./ferry-server_*.deb
ferry doctor
ferry serve --config /etc/ferry/serve.conf --init >device.txt
export FERRY_SERVER=127.0.0.1:7433 $(grep -o "FERRY_TOKEN=[^ ]*" device.txt)
export FERRY_FINGERPRINT=$(grep -om1 "sha256:[^ ]*" device.txt)
exec 3< <(setpriv --reuid ferry --regid ferry --clear-groups \
            ferry-serve --config /etc/ferry/serve.conf --listen $FERRY_SERVER)
read -r <&3

add ./ferry-tools_*.deb
ferry doctor --server-timeout 60
ferry cc /usr/share/ferry/examples/sensing/synthesize.c -o synthesize.wasm
ferry cc /usr/share/ferry/examples/sensing/camera.c -o camera.wasm
ferry profile camera.wasm | grep analyse
ferry run --offload never synthesize.wasm camera 4 >street.pgm
ferry run --offload never camera.wasm <street.pgm >alone.txt
ferry run --offload always --only analyse --server-timeout 60 --report report.json camera.wasm \
  <street.pgm | cmp - alone.txt

add libtorch1.13 libcsv3 pocl-opencl-icd
ferry doctor --server-timeout 60
ferry predict simulate peak >peak.csv
ferry predict forecast peak.csv
ferry calibrate --devices all --kernels fill,gather,life,cipher,entropy,threshold --longest 0.001

apt-get -qq purge -y ferry >/dev/null
[[ ! -e /usr/lib/ferry && ! -e /etc/ferry && -d /var/lib/ferry/access ]]
' </dev/null
python3 tests/packaging/shell.py <"$root/tmp/report.json"
echo "passed"
