#!/usr/bin/env bash
# Builds the Java consumer, unless these sources have been built before, and prints the directory of consumer.jar.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../../scripts/common.sh"
. "$here/../../scripts/tools/cache.sh"

sources() { (cd "$here" && find pom.xml src -type f | LC_ALL=C sort | xargs cat); }

build() {
  local tools
  tools=$("$here/../../scripts/tools.sh" java)
  cp -R "$here/pom.xml" "$here/src" scratch/
  quietly env -u JAVA_HOME PATH="$tools:$PATH" \
    mvn --batch-mode --quiet --file scratch/pom.xml compile jar:jar dependency:copy-dependencies ||
    fail "Maven could not build the consumer."
  mv scratch/target/{consumer.jar,lib} bin/
}

open_cache
provide "consumer-$(checksum 256 <(sources) | cut -c1-16)" build
echo "$provided"
