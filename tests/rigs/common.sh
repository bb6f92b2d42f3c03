# shellcheck shell=bash
# Sourced by the rigs and by prepare.
rigs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
packages=${XDG_CACHE_HOME:-$HOME/.cache}/infermeter-dev/rigs
# shellcheck source=scripts/debian.sh
. "$rigs/../../scripts/debian.sh"

# isolate PART "$@": runs the calling rig again in private network, pid and mount namespaces, so
# that nothing outside can be reached and everything ends with its command. Nested rigs share them.
isolate() {
    local part=$1 user=()
    shift
    [ $# -gt 0 ] || { echo "usage: $0 COMMAND..." >&2; exit 2; }
    [ -e "$packages/$part/ready" ] || { echo "$0: run $rigs/prepare first" >&2; exit 2; }
    if [ -n "${RIG_TOP:-}" ]; then
        [ "$(ip -o link show up | grep -vc ': lo:')" = 0 ] ||
            { echo "$0: the network is not private" >&2; exit 2; }
        ip link set lo up
        return
    fi
    [ "$(id -u)" = 0 ] || user=(--map-current-user --keep-caps)
    top=$(mktemp -d /tmp/rig.XXXXXX)
    chmod 755 "$top"
    RIG_TOP=$top env --default-signal PATH="$PATH:/usr/sbin:/sbin" \
        unshare "${user[@]}" --net --pid --mount-proc --fork --kill-child bash "$0" "$@" <&0 &
    inner=$!
    echo $inner >"$top/pid"
    trap 'rm -rf "$top"' EXIT
    trap 'kill -KILL $inner; wait $inner 2>/dev/null || :; exit 130' INT TERM HUP
    wait $inner
    exit
}

# put FOLDER NAME=TEXT...
put() {
    local folder=$1 entry
    shift
    [ -d "$folder" ] || mkdir -p "$folder"
    for entry in "$@"; do echo "${entry#*=}" >"$folder/${entry%%=*}"; done
}

# make_cpus ROOT GOVERNOR 'CPUS:MAX_KHZ:CAPACITY,...'
make_cpus() {
    local sys=$1/sys/devices/system/cpu clusters cluster cpus max capacity policy cpu last own all
    IFS=, read -ra clusters <<<"$3"
    for cluster in "${clusters[@]}"; do
        IFS=: read -r cpus max capacity <<<"$cluster"
        policy=cpufreq/policy${cpus%% *}
        put "$sys/$policy" {related,affected}_cpus="$cpus" scaling_governor="$2" \
            scaling_available_governors="userspace powersave performance $2 " \
            scaling_available_frequencies="300000 1200000 $max " scaling_cur_freq=1200000 \
            {cpuinfo,scaling}_min_freq=300000 {cpuinfo,scaling}_max_freq="$max"
        for cpu in $cpus; do
            put "$sys/cpu$cpu" cpu_capacity="$capacity"
            ln -s "../$policy" "$sys/cpu$cpu/cpufreq"
        done
    done
    last=${cpus##* }
    put "$sys" {online,possible,present}="0-$last"
    # OpenVINO aborts if a core has no topology.
    for ((cpu = 0; cpu <= last; cpu++)); do
        printf -v own %02x $((1 << cpu))
        printf -v all %02x $(((2 << last) - 1))
        put "$sys/cpu$cpu/topology" physical_package_id=0 core_id=$cpu \
            {thread_siblings,core_cpus}_list=$cpu {core_siblings,package_cpus}_list="0-$last" \
            {thread_siblings,core_cpus}="$own" {core_siblings,package_cpus}="$all"
    done
}

# copy_libraries FOLDER PROGRAM...: what the programs link, and the rest of what runtimes need.
copy_libraries() {
    local folder=$1
    shift
    {
        ldd "$@" | grep -o '/[^ ]* (' | tr -d ' ('
        printf '%s\n' /lib/"$(cc -print-multiarch)"/lib{m.so.6,dl.so.2,pthread.so.0,rt.so.1}
    } | sort -u | xargs cp -L -t "$folder"
}

# finish_root ROOT: what `boot` mounts on. No server runs as the real root.
finish_root() {
    mkdir -p "$1"/{proc,dev/pts,old,small}
    touch "$1"/dev/{null,zero,urandom,full,tty}
    ln -s pts/ptmx "$1/dev/ptmx"
    [ "$(id -u)" != 0 ] || chown -hR 65534:65534 "$1"
}
