# shellcheck shell=bash
# What the test consumers are built and run with.

python_client_version=2.44.1
ruff_version=0.17.8

# Prints the home of the JDK on PATH, if it can run Maven, read a file of options, and build an image.
installed_jdk() {
  local home
  have java || return
  home=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
  [ -x "$home/bin/jlink" ] && [ -x "$home/bin/javac" ] && echo "$home"
}

fetch_jdk() {
  local home
  if home=$(installed_jdk); then
    ln -s "$home" jdk
  elif use_conda; then
    conda_install conda openjdk=17
    ln -s conda/lib/jvm jdk
  else
    fail "there is no JDK on PATH. Install version 17 or later with your system's package manager."
  fi
  expose jdk/bin/{java,javac,jlink,keytool}
}

fetch_maven() {
  if have mvn; then
    return
  elif use_conda; then
    conda_install conda maven
    expose conda/bin/mvn
  else
    need mvn
  fi
}

# A wrapper and not a link, because Python finds its environment by the path that it was started with.
fetch_python_client() {
  need python3
  quietly python3 -m venv venv || fail "could not make a Python environment. On Debian, install python3-venv."
  quietly venv/bin/pip install "google-cloud-pubsub==$python_client_version" "ruff==$ruff_version" ||
    fail "pip could not install google-cloud-pubsub and ruff. Check the network."
  expose venv/bin/ruff
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$PWD/venv/bin/python" >bin/pubsub-python
  chmod +x bin/pubsub-python
}
