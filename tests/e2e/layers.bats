#!/usr/bin/env bats
# The check of includes that `make lint` runs can fail.

load helpers

# usage: refused FILE HEADER REASON
refused() {
    mkdir -p "${1%/*}"
    echo "#include $2" >"$1"
    run -1 "$REPO/tools/layers" .
    assert_contains "$output" "$1:1: "
    assert_contains "$output" "$3"
    rm "$1"
}

@test "layers: an include that points up or sideways, or a library out of place, is named" {
    mkdir -p docs bpf include user/{cli,run,policy/advice,audit,resolver,kernel,base,broker/program}
    cp "$REPO/docs/architecture.md" docs
    echo '#include "audit/record.h"' >user/run/good.c
    echo '#include <bpf/bpf.h>' >user/kernel/good.c
    printf '#include %s\n' '"broker/message.h"' '<curl/curl.h>' >user/broker/program/good.c
    run -0 "$REPO/tools/layers" .

    refused user/base/bad.h '"run/session.h"' 'user/run/ does not lie below user/base/'
    refused user/audit/bad.c '<resolver/dns.h>' 'user/resolver/ does not lie below user/audit/'
    refused bpf/bad.c '"base/error.h"' 'user/base/ does not lie below bpf/'
    refused user/base/bad.c '"../cli/cli.h"' 'without ..'
    refused user/cli/bad.c '"broker/program/relay.h"' 'another executable'
    refused user/run/bad.c '<bpf/libbpf.h>' 'libbpf'
    refused user/kernel/bad.h '<bpf/bpf.h>' 'libbpf'
    refused user/broker/bad.c '<curl/curl.h>' 'HTTP and TLS'
    refused user/new/bad.c '<stdio.h>' 'user/new/ is not among the layers'
}

@test "layers: a folder within another has a row of its own" {
    mkdir -p docs bpf include user/policy/{advice,compare}
    cp "$REPO/docs/architecture.md" docs
    echo '#include "policy/policy.h"' >user/policy/advice/good.c
    run -0 "$REPO/tools/layers" .

    refused user/policy/bad.c '"policy/advice/warn.h"' 'user/policy/advice/ does not lie below user/policy/'
    refused user/policy/advice/bad.c '"policy/compare/compare.h"' 'does not lie below user/policy/advice/'
    refused user/policy/new/bad.c '<stdio.h>' 'user/policy/new/ is not among the layers'
}

@test "layers: modules of a folder that include each other in a circle are named" {
    local module
    mkdir -p docs bpf include user/base
    cp "$REPO/docs/architecture.md" docs
    printf '#include "base/%s.h"\n' first second third >user/base/first.c
    echo '#include "base/third.h"' >user/base/second.h
    run -0 "$REPO/tools/layers" .

    echo '#include "base/second.h"' >user/base/third.c
    run -1 "$REPO/tools/layers" .
    for module in 'in a circle' user/base/{second,third}; do
        assert_contains "$output" "$module"
    done
    refute_contains "$output" user/base/first
}

@test "the monitor is within its bound of lines and libraries, and that check can fail" {
    run -0 "$REPO/tools/monitor-size" -v "$REPO/build/cordon-monitor"
    assert_contains "$output" ' user/monitor/program/main.c '
    assert_contains "$output" ' user/kernel/quota.c '
    MONITOR_LINES_MAX=100 run -1 "$REPO/tools/monitor-size" "$REPO/build/cordon-monitor"
    assert_contains "$output" 'from 1 to 100'

    run -0 "$REPO/tools/monitor-size" -v "$REPO/build/cordon-init"
    assert_contains "$output" ' user/sandbox/root.c '

    ln -s "$REPO"/build/{user,monitor.map} .
    cp "$REPO/build/cordon" cordon-monitor
    run -1 "$REPO/tools/monitor-size" cordon-monitor
    assert_contains "$output" 'must not link libyaml'
}
