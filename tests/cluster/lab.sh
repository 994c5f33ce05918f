#!/usr/bin/env bash
# Builds a lab of three hosts in namespaces with no uplink, and runs scenario.py there as the laptop.
# Needs root, openssh-server, rsync and iproute2. Ending the outer namespace's first process ends everything.
set -euo pipefail
SCRIPT=$(realpath "$0")
export CHECKOUT=${SCRIPT%/tests/cluster/lab.sh}
export PYTHON=$CHECKOUT/.venv/bin/python

start() {
    [ "$(id -u)" = 0 ] || { echo "make test-cluster needs root" >&2; exit 2; }
    for program in /usr/sbin/sshd ssh rsync ip; do
        command -v $program >/dev/null || { echo "install openssh-server, rsync and iproute2" >&2; exit 2; }
    done
    LAB=$(mktemp -d /var/tmp/nodebench-lab.XXXX)
    trap 'rm -rf "$LAB"' EXIT
    BASE_PYTHON=$("$PYTHON" -c 'import sys; print(sys.base_prefix)')
    env -i LAB="$LAB" BASE_PYTHON="$BASE_PYTHON" PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
        timeout --foreground --kill-after 2 1800 \
        unshare --net --pid --mount --fork --kill-child --mount-proc "$SCRIPT" laptop
}

# A private home and temporary folders, with Python and the checkout bound back in where those hid them.
own_folders() {
    local here=$LAB/$1
    mkdir -p "$here"/{home,python,checkout}
    mount --bind "$BASE_PYTHON" "$here/python"
    mount --bind "$CHECKOUT" "$here/checkout"
    mount --bind "$here/home" ~root
    for folder in /tmp /run /dev/shm; do mount -t tmpfs tmpfs $folder; done
    mkdir -p "$BASE_PYTHON" "$CHECKOUT" /run/sshd
    mount --bind "$here/python" "$BASE_PYTHON"
    mount --bind "$here/checkout" "$CHECKOUT"
}

# With no uplink, pip finds the dependencies in place and installs nodebench alone.
own_environment() {
    local venv=~root/.nodebench-venv
    "$PYTHON" -m venv --without-pip $venv
    "$PYTHON" -c 'import sys; print(*(p for p in sys.path if p.endswith("site-packages")), sep="\n")' \
        >"$($venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/dependencies.pth"
    for tool in pip ray; do
        sed "1s|.*|#!$venv/bin/python|" "$CHECKOUT/.venv/bin/$tool" >$venv/bin/$tool
        chmod +x $venv/bin/$tool
    done
    echo 'export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0' >~root/.bashrc
}

laptop() {
    ip link set lo up
    ip link add lab type bridge
    ip address add 192.0.2.1/24 dev lab
    ip link set lab up
    ssh-keygen -q -t ed25519 -N '' -f "$LAB/key"
    for number in 10 11 12; do
        unshare --net --pid --mount --uts --ipc --fork --kill-child --mount-proc "$SCRIPT" host $number &
        echo $! >"$LAB/host-$number.pid"
        disown
        until [ -e "$LAB/host-$number.ready" ]; do sleep 0.1; done
        ip link add "port$number" master lab type veth peer name eth0 netns "$(cat "$LAB/host-$number.pid")"
        ip link set "port$number" up
    done
    own_folders laptop
    own_environment
    source ~root/.bashrc
    cd "$CHECKOUT"
    HOME=~root PATH=~root/.nodebench-venv/bin:$PATH RAY_USAGE_STATS_ENABLED=0 "$PYTHON" -P tests/cluster/scenario.py
}

host() {
    hostname "host-$1"
    touch "$LAB/host-$1.ready"
    until ip link show eth0 &>/dev/null; do sleep 0.1; done
    ip link set lo up
    ip address add "192.0.2.$1/24" dev eth0
    ip link set eth0 up
    ip route add local 8.8.8.8/32 dev lo src "192.0.2.$1"  # Ray finds its own address by routing to this one
    own_folders "host-$1"
    own_environment

    /usr/sbin/sshd -D -f /dev/null -h "$LAB/key" -o AuthorizedKeysFile="$LAB/key.pub" -o UsePAM=no -o StrictModes=no &
    wait
}

"${@:-start}"
