#!/usr/bin/env bats
# The package's life under a real systemd. Each test goes on from the last, since dpkg is slow in a
# guest.
# shellcheck disable=SC2016,SC2154
# bats file_tags=units

load helpers
load install

setup_file() {
    [[ ${LAB_SYSTEMD-} ]] || return 0
    systemctl --quiet stop cordon.socket cordon.service
    systemctl unset-environment CORDON_ROOT
    # A connection that a killed session left with refused data keeps that session's programs loaded,
    # and so its wall, until the kernel gives it up after some minutes.
    ss --kill --tcp state fin-wait-1 >/dev/null
    rm -f /etc/systemd/system/cordon.{socket,service} /usr/local/bin/cordon /usr/sbin/policy-rc.d
    # dpkg reads each installed package's list of files, which takes minutes from the host's disk.
    mkdir -p /run/dpkg/{info,updates}
    cp /var/lib/dpkg/status /run/dpkg
    echo 1 >/run/dpkg/info/format
    mount --bind /run/dpkg /var/lib/dpkg
}

teardown_file() {
    [[ ${LAB_SYSTEMD-} ]] || return 0
    "$REPO/tools/lab/units"
}

setup() {
    common_setup
    [[ ${LAB_SYSTEMD-} ]] || skip "it needs systemd: tools/guest --systemd"
    need_package
    unset CORDON_ROOT
    cd /
}

teardown() {
    export CORDON_ROOT=$TEST_DIR/root
    common_teardown
}

member() {
    as_member "$TEST_UID" /usr/bin/cordon "$@"
}

quiet_dpkg() {
    dpkg --no-triggers --force-unsafe-io "$@" 2> >(grep -v 'files list file for package' >&2)
}

is_walled() {
    run -1 member exec old -- probe tcp "$DECOY" 7001
    assert_contains "$output" EPERM
    member exec old -- probe tcp echo.lab.test 7001
    run -126 member exec old -- /usr/bin/id
    assert_decoy_saw_nothing
}

@test "the installed package serves a member, across a reload" {
    quiet_dpkg --install "$DEB"
    systemctl --quiet is-enabled cordon.socket
    systemctl --quiet is-active cordon-recover.timer
    assert_equal "$(</proc/sys/fs/inotify/max_user_instances)" 2048

    does_main_job member
    policy <<<$'network: {allow: ["echo.lab.test:7001"]}\nexec: {allow: [probe]}'
    member start -p "$POLICY" --name old
    systemctl daemon-reload
    run -0 control probe tcp "$DECOY" 7001
    is_walled
}

@test "an upgrade with other BPF programs leaves a live session walled" {
    local before
    dpkg-deb --raw-extract "$DEB" "$WORK/next"
    sed -i 's/^Version: .*/&+next/' "$WORK/next/DEBIAN/control"
    cp "$REPO/build/next/cordon" "$WORK/next/usr/bin"
    cp "$REPO/build/next/cordon-monitor" "$WORK/next/usr/libexec/cordon"
    dpkg-deb -Znone --build "$WORK/next" "$WORK/next.deb"
    before=$(systemctl show --value -p MainPID cordon.service)

    quiet_dpkg --install "$WORK/next.deb"
    member run -- true
    compgen -G '/sys/fs/bpf/cordon/*-0123456789abcdef'
    [[ $(systemctl show --value -p MainPID cordon.service) != @(0|"$before") ]]
    is_walled
    member deny old --net echo.lab.test:7001
    run -1 member exec old -- probe tcp echo.lab.test 7001
}

@test "removal waits for a walled service, then leaves no pin or cgroup, and keeps the records" {
    local service id
    systemd-run --quiet --unit walled --uid "$OTHER_USER" -p NoNewPrivileges=yes -p CapabilityBoundingSet= sleep 600
    service=$(systemctl show --value -p MainPID walled.service)
    policy <<<'exec: any'
    id=$(/usr/bin/cordon attach -p "$POLICY" --pid "$service")
    run ! quiet_dpkg --remove cordon
    assert_contains "$output" 'would run on without walls'
    systemctl --quiet is-active cordon.socket
    /usr/bin/cordon detach "$id"
    systemctl stop walled.service

    id=$(member ps | awk '$2 == "old" { print $1 }')
    quiet_dpkg --purge cordon
    [[ ! -e /usr/bin/cordon && ! -e /sys/fs/bpf/cordon && ! -e /sys/fs/cgroup/cordon ]]
    run ! systemctl --quiet is-active cordon.socket cordon.service cordon-recover.timer
    unloaded() { ! bpftool prog list | grep -E 'name (exec_check|egress) '; }
    wait_until unloaded
    run -0 "$REAL_CORDON" verify "$id"
    assert_contains "$output" 'intact'
    assert_contains "$output" 'ended'
}
