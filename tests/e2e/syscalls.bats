#!/usr/bin/env bats
# System calls that ordinary programs rely on work, and the walls that they once went round hold.
# bats file_tags=member
# shellcheck disable=SC2154,SC2016

load helpers
load probe

PYTHON=/usr/bin/python3

# same SCRIPT [OPTION...]: Python prints the same in a session as outside. Sets $output.
same() {
    local want
    want=$(control "$PYTHON" -c "$1")
    run -0 --separate-stderr session "${@:2}" -- "$PYTHON" -c "$1"
    assert_equal "$output" "$want" || fail "$stderr"
}

@test "sendfile and splice move data, also to the command's output" {
    same 'import os, socket
a, b = socket.socketpair()
with open("/usr/bin/true", "rb") as file:
    os.sendfile(a.fileno(), file.fileno(), 1, 3)
os.splice(b.fileno(), 1, 3)'
    assert_equal "$output" ELF
}

@test "a command that sleeps with its output's pipe locked holds up nothing else" {
    make_signs
    policy <<END
files: {write: [$SIGNS]}
network: {allow: ["echo.lab.test:7001"]}
END
    start_session --allow-exec probe --env PROBE_SECONDS=20 -- probe lock-output \
        tcp "$PRIVATE" 7001 tcp echo.lab.test 7001 write "$SIGNS/served" await "$SIGNS/never" \
        >"$TEST_DIR/out" 2>&1
    local cordon=$!
    wait_until test -e "$SIGNS/served" || fail "$(<"$TEST_DIR/out")"
    kill "$cordon"
    wait "$cordon" || assert_equal $? 143
    assert_event type=dns verdict=allow host=echo.lab.test
}

# bats test_tags=kernel
@test "a TLS hello from borrowed pages is refused, and what follows a hello may borrow" {
    policy <<<'network: {allow: ["tls://echo.lab.test:7001"]}'
    local to=(hello echo.lab.test 7001 echo.lab.test)
    outside "ok ok" "${to[@]}" from-file "${to[@]}" and-a-file
    inside "ECONNABORTED ok" --env "PROBE_SECONDS=${LAB_SLOWDOWN:-1}" -- \
        "${to[@]}" from-file "${to[@]}" and-a-file
    assert_event verdict=deny reason=tls-unreadable
}

@test "a memfd holds data, takes seals, and opens again" {
    same 'import fcntl, mmap, os
plain = os.memfd_create("plain")
os.write(plain, b"data")
print(open(f"/proc/self/fd/{plain}").read(), os.get_inheritable(plain), os.fstat(plain).st_nlink)
sealed = os.memfd_create("sealed", os.MFD_ALLOW_SEALING)
os.write(sealed, b"more")
fcntl.fcntl(sealed, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
print(mmap.mmap(sealed, 4, prot=mmap.PROT_READ)[:], os.get_inheritable(sealed))
print(os.readlink(f"/proc/self/fd/{sealed}"))
for act in lambda: os.write(sealed, b"x"), lambda: os.memfd_create("x", 1 << 20):
    try: act()
    except OSError as error: print(error.errno)'
}

# bats test_tags=engines
@test "a memfd of either kind is no program, and the kernel itself says so" {
    local acts=(memfd-program plain /usr/bin/true memfd-program sealable /usr/bin/true)
    outside "ok ok" "${acts[@]}"
    inside "EACCES EACCES" "${acts[@]}"
    [[ $ENGINE == landlock ]] || return 0
    # The socket helper cannot look into this program, so it refuses nothing here.
    install -D -m 711 -o "$OTHER_UID" "$PROGRAMS/probe" "$TEST_DIR/bin/closed"
    use_test_user
    run session -q -- "$TEST_DIR/bin/closed" "${acts[@]}"
    assert_equal "$output" "EACCES EACCES"
    assert_event type=exec path=...
}

# bats test_tags=kernel
@test "a client chooses its local port" {
    policy <<<'network: {allow: ["echo.lab.test:7001", "udp://echo.lab.test:7001"]}'
    local acts=(from-port tcp 21001 "$ECHO" 7001 from-port tcp 21002 "$ECHO6" 7001
        from-port udp 41003 "$ECHO" 7001)
    inside "ok ok ok ok" tcp echo.lab.test 7001 "${acts[@]}"
    assert_equal "$ERRORS" ""
    inside "ok EPERM" tcp echo.lab.test 7001 from-port udp 21003 "$ECHO" 7001
    assert_contains "$ERRORS" "bind port 0, or one from 32768 up"
    assert_event verdict=deny reason=source-port
}

@test "a port that is in use is refused, and a server binds from any thread" {
    same 'import socket, threading
def attempt(address, listen=False):
    with socket.socket() as other:
        try:
            other.bind(address)
            if listen: other.listen()
        except OSError as error: return error.errno
def serve():
    for address in ("127.0.0.1", 0), ("", 0), ("", 41001), ("127.0.0.1", 41002):
        with socket.create_server(address) as server:
            host, port = server.getsockname()
            print(host, attempt(("127.0.0.1", port)), attempt(("", port)), attempt(("", port), True))
            socket.create_connection(("127.0.0.1", port)).close()
    with socket.socket() as early:
        early.bind(("", 41003))
        print(early.getsockname())
thread = threading.Thread(target=serve)
thread.start()
thread.join()'
    assert_contains "$output" "0.0.0.0 98 98 98"
}
