# shellcheck shell=bash disable=SC2154 # The caller sets state.
# The node gets cgroups of its own, and sees them as the root, so the kubelet never touches the machine's.

cgroups=()
weight_in_threads=8

has_cgroup_v2() { [ -e /sys/fs/cgroup/cgroup.controllers ]; }

create_cgroup() {
  mkdir "$1" || fail "cannot create the cgroup $1. In a container, run it privileged, with /sys/fs/cgroup writable."
  cgroups+=("$1")
  # By default the whole node would get one thread's share of a busy machine, and a JVM would take minutes to start.
  [ ! -e "$1/cpu.shares" ] || echo $((weight_in_threads * 1024)) >"$1/cpu.shares"
  [ ! -e "$1/cpu.weight" ] || echo $((weight_in_threads * 100)) >"$1/cpu.weight"
}

create_cgroups() {
  local name=${state##*/} controllers path parent
  if has_cgroup_v2; then
    # Version 2 hands no controllers down from a cgroup that holds processes, as the caller's does.
    create_cgroup "/sys/fs/cgroup/$name"
    return
  fi
  # Under the caller's own cgroups, so that its limits still hold.
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    parent=/sys/fs/cgroup/${controllers:-unified}${path%/}
    [ -d "$parent" ] || continue
    create_cgroup "$parent/$name"
    if [ "$controllers" = cpuset ]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
    fi
  done </proc/self/cgroup
}

# exec_in_cgroups COMMAND...
exec_in_cgroups() {
  local cgroup
  for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  has_cgroup_v2 || exec unshare --cgroup "$@"
  # Version 2 needs the node's root empty, so the process moves down once the namespace has fixed that root.
  mkdir "${cgroups[0]}/init"
  # shellcheck disable=SC2016 # The inner shell expands these.
  exec unshare --cgroup sh -c 'echo $$ >"$0" && exec "$@"' "${cgroups[0]}/init/cgroup.procs" "$@"
}

# Runs inside the namespaces, where nothing is mounted on /sys/fs/cgroup yet.
mount_cgroups() {
  local controllers directory options
  if ! grep -qv '^0::' /proc/self/cgroup; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    hand_down_controllers
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [ -n "$controllers" ] || continue
    directory=/sys/fs/cgroup/${controllers#name=}
    options=${controllers/#name=/none,name=}
    mkdir "$directory"
    mount -t cgroup -o "$options" cgroup "$directory"
  done </proc/self/cgroup
}

hand_down_controllers() {
  local controller controllers
  read -ra controllers </sys/fs/cgroup/cgroup.controllers
  for controller in "${controllers[@]}"; do echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control; done
}

# A cgroup stays busy for a moment after its last process has died.
remove_cgroups() {
  local cgroup deadline=$((SECONDS + 30))
  for cgroup in "${cgroups[@]}"; do
    until [ ! -d "$cgroup" ] || find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; do
      if [ $SECONDS -ge $deadline ]; then
        say "the cgroup $cgroup is still busy. Remove it later with rmdir."
        break
      fi
      sleep 0.1
    done
  done
}
