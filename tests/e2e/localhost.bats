#!/usr/bin/env bats
# Each session's own loopback, and unix sockets.
# shellcheck disable=SC2154,SC2016

load helpers
load probe

setup() {
    common_setup
    make_signs
}

bpf_walls_unix_sockets() {
    [[ $ENGINE == bpf-lsm ]] || (($(landlock_version) < 9))
}

# host_serves WORDS ACT...
host_serves() {
    umask 0
    background probe "${@:2}" await "$SIGNS/never" >"$TEST_DIR/host"
    umask 022
    wait_until file_has "$TEST_DIR/host" "$1"
}

# bats test_tags=kernel
@test "a session reaches its own servers with no rule, and sees the addresses that it asked for" {
    inside "ok ok ok ok ok ok ok ok ok ok ok ok ok ok ok ok ok ECONNREFUSED" \
        serve tcp 127.0.0.1 3000 serve tcp6only ::1 3000 serve tcp 0.0.0.0 3001 \
        serve tcp6only :: 3001 serve tcp :: 3002 serve udp 127.0.0.1 3000 serve udp ::1 3003 \
        tcp 127.0.0.1 3000 tcp ::1 3000 tcp 0.0.0.0 3001 tcp 127.0.0.1 3002 tcp localhost 3001 \
        udp 127.0.0.1 3000 sendmsg 127.0.0.1 3000 sendmsg ::1 3003 \
        peer-name 127.0.0.1 3000 peer-name ::1 3000 tcp 127.0.0.1 3999
    refute_contains "$ERRORS" denied
    assert_event verdict=allow reason=own-loopback port=3000
}

@test "a port in TIME_WAIT does not make the session's own server a stranger" {
    inside "ok ok" serve tcp 127.0.0.1 3000 reuse-port 127.0.0.1 3000 3001
}

@test "a server may bind a listen port in both families" {
    policy <<<'network: {listen: [3000]}'
    run -0 session --allow-exec /usr/bin/python3 -- /usr/bin/python3 -c '
import asyncio
async def main():
    server = await asyncio.start_server(print, port=3000)
    print(*sorted(s.getsockname()[0] for s in server.sockets))
asyncio.run(main())'
    assert_equal "$output" "0.0.0.0 ::"
}

@test "a dev server and its tests work with no rule" {
    run -0 --separate-stderr session --allow-exec /usr/bin/python3 --allow-exec curl -- \
        /usr/bin/python3 -c '
import asyncio, subprocess
async def answer(reader, writer):
    await reader.readline()
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n%s\n" % writer.get_extra_info("peername")[0].encode())
    writer.close()
async def main():
    await asyncio.start_server(answer, "localhost", 3000)
    picked = (await asyncio.start_server(answer, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    for url in "127.0.0.1:3000", "[::1]:3000", f"localhost:{picked}":
        await asyncio.to_thread(subprocess.run, ["curl", "-sS", url], check=True)
asyncio.run(main())'
    assert_equal "$output" $'127.0.0.1\n::1\n127.0.0.1'
    [[ $stderr == "cordon: "*" serves port 3000, "*" --listen 3000" && $stderr != *$'\n'* ]]
}

# bats test_tags=kernel,once
@test "two sessions serve one port at once, and do not reach each other" {
    policy <<<"files: {read: [$SIGNS]}"
    local serve=(serve tcp 0.0.0.0 3000 serve tcp6only ::1 3000 serve udp 127.0.0.1 3000)
    start_probe "$TEST_DIR/first" "${serve[@]}" serve tcp 127.0.0.1 3001 await "$SIGNS/never"
    wait_until file_has "$TEST_DIR/first" "ok ok ok ok"
    local moved
    moved=$(ss -Htln 'sport = 3001' | grep -oP '127[0-9.]+(?=:3001)')
    inside "ok ok ok ok ok ok ECONNREFUSED EPERM" "${serve[@]}" \
        tcp 127.0.0.1 3000 tcp ::1 3000 udp 127.0.0.1 3000 tcp 127.0.0.1 3001 tcp "$moved" 3001
    assert_event verdict=deny reason=host-service address="$moved"
    # Not even when its own policy opens all of loopback, nor does the host.
    inside EINPROGRESS --allow-net '127.0.0.0/8:*' --env PROBE_SECONDS=1 -- tcp "$moved" 3001
    PROBE_SECONDS=1 outside "ECONNREFUSED EINPROGRESS" tcp 127.0.0.1 3001 tcp "$moved" 3001
}

# bats test_tags=kernel
@test "the host's services are reachable when declared, and only then" {
    host_serves "ok ok ok ok ok" serve tcp 127.0.0.1 4000 serve tcp 0.0.0.0 4001 serve tcp :: 4002 \
        serve udp 0.0.0.0 4001 serve udp :: 4002
    local acts=(tcp 127.0.0.1 4000 tcp 127.0.0.1 4001 tcp ::1 4002 tcp 127.0.0.1 4002
        tcp 127.3.2.1 4001 tcp 0.0.0.0 4001 tcp :: 4002 udp 127.0.0.1 4001 sendmsg ::1 4002)
    outside "ok ok ok ok ok ok ok ok ok ok" "${acts[@]}" tcp "$HOST" 4001
    inside "EPERM EPERM EPERM EPERM EPERM EPERM EPERM EPERM EPERM EPERM" "${acts[@]}" tcp "$HOST" 4001
    assert_event verdict=deny reason=host-service port=4001
    assert_contains "$ERRORS" "--allow-net localhost:4000"

    policy <<<'network: {allow: ["localhost:4002", "udp://localhost:4002", "0.0.0.0/0:*"]}'
    inside "EPERM EPERM ok ok EPERM EPERM ok EPERM ok" "${acts[@]}"
}

@test "a session cannot share a port with a service of the host" {
    host_serves "ok ok" serve tcp 0.0.0.0 4001 serve udp :: 4002
    outside "ok ok" serve tcp 127.0.0.1 4001 serve udp ::1 4002
    inside "EADDRINUSE EADDRINUSE EADDRINUSE EADDRNOTAVAIL" serve tcp 127.0.0.1 4001 \
        serve udp ::1 4002 serve udp 127.0.0.1 4002 serve tcp "$HOST" 4003
}

# bats test_tags=kernel
@test "listen opens that port to the host's localhost, and to nobody else" {
    policy <<END
network: {listen: [3000]}
files: {read: [$SIGNS]}
END
    start_probe "$TEST_DIR/out" serve tcp :: 3000 serve tcp :: 3001 tcp localhost 3000 \
        await "$SIGNS/never"
    wait_until file_has "$TEST_DIR/out" "ok ok ok"
    outside "ok ok ECONNREFUSED" tcp 127.0.0.1 3000 tcp ::1 3000 tcp 127.0.0.1 3001
    assert_equal "$(PROBE_SECONDS=1 in_internet probe tcp "$HOST" 3000)" EINPROGRESS
    wait_until has_event verdict=deny reason=inbound port=3000
    assert_event verdict=allow rule=listen port=3000
    rm "$POLICY"
    inside EPERM tcp 127.0.0.1 3000
}

# bats test_tags=engines
@test "the host's unix sockets are out of reach, abstract or in a declared directory" {
    host_serves "ok ok ok ok" unix-listen stream @host unix-listen datagram @host-datagram \
        unix-listen stream "$WORK/stream" unix-listen datagram "$WORK/datagram"
    outside "ok ok ok ok" unix @host unix-datagram @host-datagram \
        unix "$WORK/stream" unix-datagram "$WORK/datagram"
    inside "ECONNREFUSED ECONNREFUSED" unix @host unix-datagram @host-datagram

    local refused=EPERM acts=(read "$WORK" unix "$WORK/stream" unix-datagram "$WORK/datagram")
    bpf_walls_unix_sockets || refused=EACCES
    policy <<<"files: {read: [$WORK]}"
    inside "ok $refused $refused" "${acts[@]}"
    ! bpf_walls_unix_sockets || assert_event verdict=deny protocol=unix path="$WORK/stream"
    inside "ok $refused $refused" --audit -- "${acts[@]}"
    policy <<<"files: {write: [$WORK]}"
    inside "ok $refused $refused" "${acts[@]}"
    policy <<<"files: {workspace: direct}"
    inside "ok $refused $refused" -w . -- "${acts[@]}"
}

# bats test_tags=engines
@test "so is one that the host makes later, in /usr or in a tool's installation" {
    local tool=$HOME/.nvm/versions/node/v1 refused=EPERM
    bpf_walls_unix_sockets || refused=EACCES
    mkdir -p "$tool/bin" "$TEST_DIR/usr"
    cp /usr/bin/true "$tool/bin/node"
    policy <<<"files: {read: [$SIGNS]}"
    session_command -q --allow-exec probe --allow-exec "$tool/bin/node" -- probe interfaces await "$SIGNS/go" \
        unix /usr/local/src/socket unix "$tool/socket"
    background unshare -m sh -c 'mount --bind "$0" /usr/local/src && exec "$@"' "$TEST_DIR/usr" \
        "${SESSION_COMMAND[@]}" >"$TEST_DIR/out"
    local cordon=$!
    wait_until file_has "$TEST_DIR/out" ok
    host_serves "ok ok" unix-listen stream "$TEST_DIR/usr/socket" unix-listen stream "$tool/socket"
    outside "ok ok" unix "$TEST_DIR/usr/socket" unix "$tool/socket"
    touch "$SIGNS/go"
    wait "$cordon" || true
    assert_equal "$(<"$TEST_DIR/out")" "ok ok $refused $refused"
}

# bats test_tags=engines
@test "multiprocessing.Manager(), tmux and ssh-agent work, beside a workspace and the host's directories" {
    policy <<END
exec: {allow: [sh, /usr/bin/python3, tmux, ssh-agent, ssh-add, sleep]}
files: {read: [$SIGNS]}
env: {set: {LANG: C.UTF-8}}
END
    run -0 session -w . -- sh -ec '/usr/bin/python3 -c "
import multiprocessing
print(multiprocessing.Manager().dict(shared=1))"
        tmux new-session -d -s inner sleep 60
        tmux list-sessions
        ssh-agent ssh-add -D'
    assert_contains "$output" "{'shared': 1}"
    assert_contains "$output" "inner: 1 windows"
    assert_contains "$output" "All identities removed."
}

# bats test_tags=engines
@test "the commands of a long session share its unix sockets, and still reach none of the host's" {
    local id shown=$TEST_DIR/shown refused=EPERM
    bpf_walls_unix_sockets || refused=EACCES
    mkdir "$shown"
    host_serves "ok ok" unix-listen stream "$shown/host" unix-listen stream "$WORK/host"
    outside "ok ok" unix "$shown/host" unix "$WORK/host"
    # It is mounted below the session's own /var/tmp.
    policy <<<$'exec: {allow: [sh, probe]}\n'"files: {read: [$shown]}"
    id=$(cordon start -p "$POLICY" --engine "$ENGINE" -w .)
    cordon exec "$id" -- sh -c 'probe unix-listen stream @own unix-listen stream own \
        unix-listen stream /tmp/own await /never >/dev/null 2>&1 & until [ -S /tmp/own ]; do :; done'
    run --separate-stderr cordon exec "$id" -- probe unix @own unix own unix /tmp/own \
        unix "$shown/host" unix "$WORK/host"
    cordon stop "$id"
    assert_equal "$output" "ok ok ok $refused ECONNREFUSED"
}

@test "the sockets of nscd and systemd-resolved are out of reach" {
    local sockets=(/run/nscd/socket /run/systemd/resolve/io.systemd.Resolve)
    mkdir -p "${sockets[@]%/*}"
    host_serves "ok ok" unix-listen stream "${sockets[0]}" unix-listen stream "${sockets[1]}"
    run probe unix "${sockets[0]}" unix "${sockets[1]}"
    local control=$output
    # The files stay. A silent nscd would hold up each look for a user's name.
    stop "${BACKGROUND_PIDS[-1]}"
    run session -q --allow-exec probe -- probe read "${sockets[0]}" read "${sockets[1]}"
    rm "${sockets[@]}"
    assert_equal "$control" "ok ok"
    assert_equal "$output" "ENOENT ENOENT"
}

# bats test_tags=engines
@test "unix: opens one socket, and a session's own sockets work" {
    host_serves "ok ok" unix-listen stream "$WORK/one" unix-listen stream "$WORK/other"
    policy <<<"network: {allow: ['unix:$WORK/one']}"
    inside "ok ENOENT ok ok ok ok ok ok" unix "$WORK/one" unix "$WORK/other" \
        unix-listen stream @own unix @own unix-listen stream /tmp/own unix /tmp/own \
        unix-listen datagram /tmp/datagram unix-datagram /tmp/datagram
    echo "files: {read: [$WORK]}" >>"$POLICY"
    run -1 session -q --allow-exec probe -- probe unix "$WORK/one" unix "$WORK/other"
    [[ $output =~ ^ok\ (EPERM|EACCES)$ ]] || fail "$output"
}

# bats test_tags=engines
@test "the host cannot connect to a session's unix sockets" {
    policy <<<"files: {write: [$WORK]}"
    start_probe "$TEST_DIR/out" unix-listen stream @inner unix @inner \
        unix-listen stream "$WORK/inner" unix "$WORK/inner" await /never
    wait_until file_has "$TEST_DIR/out" "ok ok ok ok"
    outside ECONNREFUSED unix @inner
    bpf_walls_unix_sockets || skip "Landlock leaves a session's socket files open, a stated limit"
    outside EPERM unix "$WORK/inner"
    wait_until has_event verdict=deny reason=inbound protocol=unix
}
