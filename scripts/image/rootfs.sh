#!/usr/bin/env bash
# Lays out the image's files: two binaries, the operator's libraries, trusted roots and a user. The Dockerfile runs it.
set -euo pipefail
. "$(dirname "$0")/../common.sh"

[ $# -eq 3 ] || fail "usage: scripts/image/rootfs.sh OPERATOR_BINARY GATE_BINARY NEW_DIRECTORY"
binary=$1 gate=$2 rootfs=$3

copy_library() { install -D -m 755 "$1" "$rootfs$1"; }

copy_libraries() {
  local listing library libc
  listing=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "$binary" 2>&1) ||
    fail "$binary is not a dynamically linked program for this machine. Build it with 'make build'."
  if grep 'not found' <<<"$listing" >&2; then fail "$binary needs the libraries above. Build it on this machine."; fi
  while read -r library; do copy_library "$library"; done < <(grep -o '/[^ ]*' <<<"$listing")

  # Before 2.34, glibc loads its name resolvers at run time, where ldd cannot see them.
  libc=$(grep -o '/[^ ]*/libc\.so\.6' <<<"$listing") || return 0
  if ! grep -q _nss_dns_gethostbyname "$libc"; then
    for library in libnss_files.so.2 libnss_dns.so.2 libresolv.so.2; do copy_library "${libc%/*}/$library"; done
  fi
}

# A dynamic gate would run in this image, and then stop every pod whose own image lacks these libraries.
check_gate() {
  local listing
  listing=$(LC_ALL=C ldd "$gate" 2>&1) || true
  grep -qE 'statically linked|not a dynamic executable|Not a valid dynamic program' <<<"$listing" ||
    fail "$gate is not static, so it cannot run in an application's image. Build it with 'make build'."
  # ldd says the same of a file that is no program at all.
  [[ $("$(realpath "$gate")" --help 2>/dev/null) == *copy-counters* ]] ||
    fail "$gate is not the gate, or does not run on this machine. Build it with 'make build'."
}

# Mozilla's set comes first, because the system's bundle also holds whatever this machine's owner has added.
trusted_roots() {
  local bundle
  if compgen -G '/usr/share/ca-certificates/mozilla/*.crt' >/dev/null; then
    awk 1 /usr/share/ca-certificates/mozilla/*.crt
    return
  fi
  for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
    if [ -s "$bundle" ]; then
      say "the image will trust $bundle, with any roots added on this machine. The Dockerfile uses only public ones."
      cat "$bundle"
      return
    fi
  done
  fail "this machine has no trusted roots to copy. Install the package ca-certificates."
}

[ "$(uname -s)" = Linux ] || fail "the image needs a Linux binary. On this system, use 'docker build'."
for program in "$binary" "$gate"; do
  [ -f "$program" ] || fail "$program does not exist. Build it with 'make build'."
done
check_gate
[ ! -e "$rootfs" ] || fail "$rootfs exists already. Name a new directory."

# The same order and modes, whoever builds it.
export LC_ALL=C
umask 022
mkdir -p "$rootfs/etc/ssl/certs"
install -m 755 "$binary" "$rootfs/forewarm"
install -m 755 "$gate" "$rootfs/forewarm-gate"
copy_libraries
trusted_roots >"$rootfs/etc/ssl/certs/ca-certificates.crt"
echo 'forewarm:x:65532:65532::/:/sbin/nologin' >"$rootfs/etc/passwd"
echo 'forewarm:x:65532:' >"$rootfs/etc/group"
echo 'hosts: files dns' >"$rootfs/etc/nsswitch.conf"
