#!/usr/bin/env bash
# Checks each of scripts/package's packages without installing it: that apt can satisfy it, that it
# depends on the package of every library that it links, and that its `ferry` offloads to a server.
set -euo pipefail
cd "$(dirname "$0")/../.."
native=$(dpkg --print-architecture)
declare -A emulators=([arm64]=qemu-aarch64 [armhf]=qemu-arm)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export FERRY_TIER=interpreter FERRY_CACHE=$folder/cache

apt-get -qq install --simulate ./build/packages/*_"$native".deb >/dev/null

for package in build/packages/*.deb; do
  arch=$(dpkg-deb --field "$package" Architecture)
  root=$folder/$(basename "$package")
  dpkg-deb --extract "$package" "$root"
  cp -a "$root/." "$folder/$arch"
  ls "$root/usr/share/doc/$(dpkg-deb --field "$package" Package)/copyright" >/dev/null
  # Libraries are in packages of the same names on every architecture, but for the loader.
  wanted=" $(dpkg-deb --field "$package" Depends Recommends | tr ',\n' '  ')"
  libraries=$(find "$root" -type f -exec readelf --dynamic {} + 2>/dev/null || true)
  for library in $(sed -n 's/.*NEEDED.*\[\(lib.*\)\]/\1/p' <<<"$libraries" | sort -u); do
    owner=$(dpkg-query --search "*/lib/$(gcc -print-multiarch)/$library" | sed 's/:.*//;q')
    # A package may stand for its ABI under a longer name, as libspdlog1.10-fmt9 does.
    [[ $wanted == *" $owner"[\ -]* ]] ||
      { echo "$package lacks $owner for $library" >&2; exit 1; }
  done
done

ferry=$folder/$native/usr/bin/ferry
"$ferry" cc tests/programs/queens.c -o "$folder/queens.wasm"
exec 3< <(exec "$ferry" serve --listen 127.0.0.1:0 --state "$folder/state" --place cpu --log error)
server=$!
trap 'kill $server; rm -rf "$folder"' EXIT
read -r _ _ address <&3

for package in build/packages/ferry_*.deb; do
  arch=$(dpkg-deb --field "$package" Architecture)
  device=("$folder/$arch/usr/bin/ferry")
  if [[ $arch != "$native" ]]; then
    libraries=("build-$arch"/sysroot/lib/*-linux-gnu*)
    device=("${emulators[$arch]}" -L "build-$arch/sysroot" -E "LD_LIBRARY_PATH=${libraries[0]}"
            "${device[@]}")
  fi
  "${device[@]}" run --server "$address" --server-timeout 60 --offload always \
    --report "$folder/report.json" "$folder/queens.wasm" 8 >"$folder/output"
  "$ferry" run "$folder/queens.wasm" 8 | cmp - "$folder/output"
  python3 tests/packaging/shell.py <"$folder/report.json"
  test -x "$folder/$arch/usr/bin/ferry-compile"
  dpkg-deb --field "$package" Recommends | grep -qw gcc
  "$ferry" compile "$folder/queens.wasm" --target "$arch" -o "$folder/queens.native"
  "${device[@]}" run --native "$folder/queens.native" --report "$folder/report.json" \
    "$folder/queens.wasm" 8 | cmp - "$folder/output"
  grep -q '"ran": "native"' "$folder/report.json"
  echo "$package: offloads, and runs native code; depends on $(dpkg-deb --field "$package" Depends)"
done
