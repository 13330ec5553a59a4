#!/usr/bin/env bash
# Builds the image from the operator's and the gate's binaries, without Docker or root.
set -euo pipefail
here=$(dirname "$0")
. "$here/../common.sh"

[ $# -eq 4 ] || fail "usage: scripts/image/build.sh OPERATOR_BINARY GATE_BINARY NAME:TAG OUTPUT.tar"

# The Dockerfile's last stage says the same.
config='{"User": "65532:65532", "ExposedPorts": {"8080/tcp": {}}, "Entrypoint": ["/forewarm"], "Cmd": ["run"]}'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$here/rootfs.sh" "$1" "$2" "$work/rootfs"
"$here/archive.sh" "$work/rootfs" "$3" "$config" "$4"
say "wrote $3 to $4"
