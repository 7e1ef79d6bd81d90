# Gets Debian packages for the other scripts, which source this file.

# Installs those of the named Debian packages that are missing.
install_packages() {
  local missing=() package sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so these packages' equivalents must be installed already: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>&1) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get -qq update
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_program PACKAGE FILE: puts one program of a Debian package in build/tools. Installing these
# packages would start their servers.
unpack_program() {
  local tools=$PWD/build/tools sudo=()
  [[ -x $tools/${2##*/} ]] && return
  mkdir -p "$tools"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get -qq update
  (cd "$tools" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1")
  dpkg-deb --fsys-tarfile "$tools/$1"_*.deb | tar -xC "$tools" --transform 's|.*/||' ".$2"
  rm "$tools/$1"_*.deb
}
