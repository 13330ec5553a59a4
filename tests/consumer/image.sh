#!/usr/bin/env bash
# Builds the Java consumer's image: a trimmed JVM, user 1000, no shell. It writes nowhere but /tmp, and need not there.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../scripts/common.sh"

[ $# -eq 2 ] || [ $# -eq 3 ] || fail "usage: tests/consumer/image.sh NAME:TAG OUTPUT.tar [EXTRA_CA.pem]"
name=$1 output=$2 extra_ca=${3:-}

modules=java.base,java.logging,java.management,java.naming,java.sql,jdk.crypto.ec,jdk.httpserver,jdk.unsupported
# The JVM prints its properties, so that a test can tell whose options reached it.
config='{
  "User": "1000",
  "Env": [
    "JAVA_HOME=/opt/java", "PATH=/opt/java/bin",
    "JAVA_TOOL_OPTIONS=-Dtool.options=image", "JDK_JAVA_OPTIONS=-Dlauncher.options=image"
  ],
  "Entrypoint": ["java", "-XshowSettings:properties", "-Xmx256m", "-jar", "/app/consumer.jar"]
}'

# The libraries that the JVM needs from the system. Those that it brings itself are "not found" or under the root.
copy_libraries() {
  local library
  find "$rootfs/opt/java" -name java -type f -o -name '*.so' | { xargs env -u LD_LIBRARY_PATH ldd || true; } |
    grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]' | grep -vF "$rootfs" | sort -u |
    while read -r library; do install -D -m 755 "$library" "$rootfs$library"; done
}

tools=$("$here/../../scripts/tools.sh" java)
PATH=$tools:$PATH
application=$("$here/build.sh")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rootfs=$work/rootfs
umask 022

mkdir -p "$rootfs"/{app,etc,opt}
mkdir -m 1777 "$rootfs/tmp"
jlink --add-modules "$modules" --no-header-files --no-man-pages --output "$rootfs/opt/java"
copy_libraries
cp -R "$application/." "$rootfs/app"
if [ -n "$extra_ca" ]; then
  keytool -importcert -noprompt -alias extra -file "$extra_ca" \
    -keystore "$rootfs/opt/java/lib/security/cacerts" -storepass changeit
fi
# Without a passwd entry the JVM keeps no counters file.
echo 'app:x:1000:1000::/:/sbin/nologin' >"$rootfs/etc/passwd"
echo 'app:x:1000:' >"$rootfs/etc/group"
echo 'hosts: files dns' >"$rootfs/etc/nsswitch.conf"
chmod -R a+rX "$rootfs"

"$here/../../scripts/image/archive.sh" "$rootfs" "$name" "$config" "$output"
say "wrote $name to $output"
