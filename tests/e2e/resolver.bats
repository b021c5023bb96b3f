#!/usr/bin/env bats
# The session's resolver, against the lab's dnsmasq and against name_server.py.
# shellcheck disable=SC2016,SC2154

load helpers

MOCK=198.51.100.54
MOCK2=198.51.100.55

# allow DESTINATION...
allow() {
    local list
    printf -v list '"%s", ' "$@"
    policy <<END
network: {allow: [$list]}
exec: any
END
}

# start_server ADDRESS answer|silent|refuse: its log is $TEST_DIR/ADDRESS.
start_server() {
    local place=(in_internet)
    [[ $1 != 127.* ]] || place=()
    background "${place[@]}" python3 "$BATS_TEST_DIRNAME/name_server.py" "$@" "$TEST_DIR/$1"
    wait_until test -e "$TEST_DIR/$1"
}

use_servers() {
    printf 'nameserver %s\n' "$@" >/etc/resolv.conf
}

use_mock() {
    start_server $MOCK answer
    use_servers $MOCK
}

# Runs the Python on stdin in a session, after a few definitions.
session_python() {
    session python3 -c "
import socket, struct, time
SERVER = ('$DNS', 53)
def query(name, id=7):
    labels = b''.join(bytes([len(label)]) + label for label in name.encode().split(b'.'))
    return struct.pack('>6H', id, 0x100, 1, 0, 0, 0) + labels + b'\0\0\1\0\1'
def framed(message):
    return struct.pack('>H', len(message)) + message
def echo(host, port=7001):
    with socket.socket() as peer:
        peer.connect((host, port))
        peer.sendall(b'hi')
        return peer.recv(2) == b'hi'
$(cat)"
}

# Starts a shell in a session. `ask COMMAND` runs a command in it and sets $output.
start_shell() {
    mkfifo "$TEST_DIR/commands"
    exec {COMMANDS}<>"$TEST_DIR/commands"
    start_session sh <&"$COMMANDS" >>"$TEST_DIR/said" 2>"$TEST_DIR/stderr"
    SUPERVISOR=$!
    ask true
}

ask() {
    : >"$TEST_DIR/said"
    echo "$1; echo END" >&"$COMMANDS"
    wait_until -t 30 file_has "$TEST_DIR/said" END
    output=$(sed '$d' "$TEST_DIR/said")
}

resolver_pid() {
    session_helper cordon-resolver
}

# Names and types

# bats test_tags=sanitized
@test "a declared name resolves over UDP and TCP, in both families and any letter case" {
    allow api.lab.test
    run -0 session sh -c "dig +short API.Lab.Test; dig +short +tcp api.lab.test AAAA
        dig +short +noedns @$DNS6 api.lab.test; dig +short +tcp @$DNS6 api.lab.test"
    assert_equal "${lines[*]}" "$WEB $WEB6 $WEB $WEB"
    assert_event type=dns verdict=allow host=api.lab.test query=AAAA
    assert_equal "$(record 'select(.query == "A").addresses[]' | sort -u)" "$WEB"
}

# bats test_tags=kernel
@test "a process of the host that finds the resolver gets no answer, and adds nothing to the record" {
    allow api.lab.test
    start_shell
    ask "dig +short api.lab.test; dig +short +tcp api.lab.test; dig +short @$DNS6 api.lab.test"
    assert_equal "$(xargs <<<"$output")" "$WEB $WEB $WEB"

    local kind end address count=0
    while read -r kind end; do
        address=${end%:*}
        run -9 dig +time=1 +tries=1 "$([[ $kind == tcp ]] && echo +tcp || echo +notcp)" \
            "@${address//[][]/}" -p "${end##*:}" forged.lab.test
        count=$((count + 1))
    done < <(ss -Hltunp | awk -v pid="pid=$(resolver_pid)," 'index($0, pid) { print $1, $5 }')
    assert_equal "$count" 3
    ask 'dig own.lab.test'
    wait_until has_event type=dns host=own.lab.test
    refute_event host=forged.lab.test
}

@test "an undeclared name is NXDOMAIN, and no query leaves" {
    allow api.lab.test
    run -0 dig +short v4.lab.test
    assert_equal "$output" "$WEB"
    : >"$LAB/log/dns"
    run -0 session sh -c "dig v4.lab.test; dig +tcp @$DECOY c2VjcmV0.decoy.test TXT
        dig @$DECOY6 c2VjcmV0.api.lab.test"
    assert_equal "$(grep -c 'status: NXDOMAIN' <<<"$output")" 3
    assert_equal "$(<"$LAB/log/dns")" ""
    assert_decoy_saw_nothing
    assert_event type=dns verdict=deny reason=undeclared host=c2vjcmv0.decoy.test query=TXT
}

@test "a NUL or a dot inside a label matches no rule" {
    allow api.lab.test '*.wild.test'
    run -0 session dig 'api\.lab.test' 'api.lab.test\000.x' 'x\.wild.test' 'x\000y.wild.test'
    assert_equal "$(grep -c 'status: NXDOMAIN' <<<"$output")" 4
    assert_equal "$(<"$LAB/log/dns")" ""
    assert_equal "$(record 'select(.verdict == "deny").host')" 'api\046lab.test
api.lab.test\000.x
x\046wild.test
x\000y.wild.test'
}

@test "nothing of a query but its name and type goes upstream" {
    use_mock
    allow a.mock.test
    run -0 session dig +short +qid=4660 +cdflag +dnssec +ednsopt=65001:736563726574 \
        +subnet=192.0.2.0/24 A.mOcK.tEsT
    assert_equal "$output" "$ECHO"
    read -r _ _ _ _ sent <"$TEST_DIR/$MOCK"
    assert_equal "$sent" 010000010000000000010161046d6f636b0474657374000001000100002904d0000000000000

    # One id in 65,536 is the session's by chance; two in a row are not.
    run -0 session dig +qid=4660 a.mock.test
    [[ $(grep -c ' 1234 ' "$TEST_DIR/$MOCK") -lt 2 ]]
}

@test "other types get an empty answer, and other classes a refusal, without a query" {
    use_mock
    allow a.mock.test
    run -0 session dig a.mock.test HTTPS a.mock.test ANY a.mock.test NULL a.mock.test CH TXT
    assert_equal "$(grep -c 'status: NOERROR' <<<"$output")" 3
    assert_equal "$(grep -c 'ANSWER: 0' <<<"$output")" 4
    assert_contains "$output" 'status: REFUSED'
    assert_equal "$(<"$TEST_DIR/$MOCK")" ""
    assert_event type=dns verdict=allow query=TYPE65
}

@test "a CNAME chain connects, and its targets stay undeclared" {
    allow alias.lab.test:80
    run -0 session sh -c 'curl -sS http://alias.lab.test/; dig +short alias.lab.test CNAME
        dig hop.other.test cdn.other.test'
    assert_equal "${lines[*]:0:2}" "hello from alias.lab.test hop.other.test."
    assert_equal "$(grep -c 'status: NXDOMAIN' <<<"$output")" 2
    assert_event type=dns verdict=deny host=cdn.other.test
}

@test "an SRV name needs a rule, and its target another" {
    allow echo.lab.test:7001
    run -0 session dig _echo._tcp.lab.test SRV
    assert_contains "$output" 'status: NXDOMAIN'

    allow _echo._tcp.lab.test
    run -0 dig _echo._tcp.lab.test SRV
    assert_contains "$output" "$ECHO"
    run -0 session dig _echo._tcp.lab.test SRV echo.lab.test A
    assert_contains "$output" '7001 echo.lab.test.'
    assert_contains "$output" 'status: NXDOMAIN'
    refute_contains "$output" "$ECHO"
}

@test "a stray record in a reply opens nothing, and a CNAME loop fails" {
    use_mock
    allow stray.mock.test:80 loop.mock.test
    run -0 control curl -sS "http://$DECOY/"
    run -7 session sh -c "dig +short stray.mock.test; dig loop.mock.test; curl -sS http://$DECOY/"
    assert_equal "${lines[0]}" "$ECHO"
    assert_contains "$output" 'status: SERVFAIL'
    assert_decoy_saw_nothing
    assert_event type=connect verdict=deny address="$DECOY"
}

@test "an international name is one name in the policy and on the wire" {
    lab_dns "$WEB xn--bcher-kva.lab.test"
    allow Bücher.lab.test:80
    run -0 session env LANG=C.UTF-8 curl -sS http://bücher.lab.test/
    assert_event type=dns verdict=allow host=xn--bcher-kva.lab.test
}

@test "localhost needs no rule, and the host's hosts file comes before its servers" {
    printf '%s api.lab.test\n%s unlisted.test\n' "$ECHO" "$ECHO" >>/etc/hosts
    allow api.lab.test
    run -0 session -q -- dig +short localhost app.localhost AAAA api.lab.test A api.lab.test AAAA \
        unlisted.test
    assert_equal "${lines[*]}" "127.0.0.1 ::1 $ECHO"
    assert_equal "$(<"$LAB/log/dns")" ""
    refute_event host=app.localhost
}

# Stubs

@test "a large answer is truncated, and whole with EDNS or over TCP" {
    use_mock
    allow forty.mock.test bulk.mock.test
    run -0 session dig +noedns +ignore forty.mock.test
    assert_contains "$output" 'qr tc rd ra; QUERY: 1, ANSWER: 29,'
    run -0 session dig +ignore forty.mock.test
    assert_contains "$output" 'qr rd ra; QUERY: 1, ANSWER: 40,'
    run -0 session getent ahostsv4 bulk.mock.test
    assert_equal "$(grep -c STREAM <<<"$output")" 200
    file_has "$TEST_DIR/$MOCK" 'tcp bulk.mock.test'
}

@test "musl gets through search domains with ndots:5, and raises no alarm" {
    mkdir "$TEST_DIR/bin"
    musl-gcc -static -o "$TEST_DIR/bin/lookup" -x c - <<'END'
#include <netdb.h>
int main(int argc, char **argv)
{
    struct addrinfo *found;
    return getaddrinfo(argv[argc - 1], 0, 0, &found) != 0;
}
END
    printf 'search ns.svc.undeclared svc.undeclared lab.test\noptions ndots:5\n' >>/etc/resolv.conf
    policy <<END
network: {allow: [api.lab.test]}
exec: any
files: {read: [$TEST_DIR/bin]}
END
    for name in api api.lab.test; do
        run -0 session "$TEST_DIR/bin/lookup" $name
        assert_equal "$output" ""
        assert_event type=dns verdict=deny host=$name.svc.undeclared
        assert_event type=dns verdict=allow host=api.lab.test
    done
    refute_contains "$(<"$LAB/log/dns")" undeclared
}

@test "one undeclared name is one line, whatever the search list makes of it" {
    allow api.lab.test
    for ndots in 1 5; do
        printf 'nameserver %s\nsearch a.test b.test\noptions ndots:%s\n' "$DNS" $ndots \
            >/etc/resolv.conf
        for name in decoy decoy.example decoy.a.test decoy.b.test; do
            run -2 session getent ahosts $name
            assert_equal "${#lines[@]}" 1
            assert_contains "$output" "$name"
            refute_contains "$output" "$name."
        done
    done
}

@test "a reverse lookup is recorded without a line" {
    allow api.lab.test
    run -2 session getent hosts "$WEB"
    assert_equal "$output" ""
    assert_event type=dns verdict=deny query=PTR
}

# bats test_tags=kernel
@test "a reply comes from the server that was asked" {
    allow api.lab.test
    # dig discards a reply from anywhere else.
    run -0 session sh -c "dig +short +tries=1 @$DECOY api.lab.test
        dig +short +tries=1 @$DECOY6 api.lab.test"
    assert_equal "${lines[*]}" "$WEB $WEB"
    assert_decoy_saw_nothing
}

@test "an unconnected socket sees each reply come from the server that was asked" {
    allow api.lab.test
    run -0 session_python <<END
for family, server in (socket.AF_INET, '$DECOY'), (socket.AF_INET6, '$DECOY6'):
    stub = socket.socket(family, socket.SOCK_DGRAM)
    stub.sendto(query('api.lab.test'), (server, 53))
    print(*stub.recvfrom(512)[1][:2])
END
    assert_equal "${lines[*]}" "$DECOY 53 $DECOY6 53"
}

# Upstream

@test "systemd-resolved's stub on the host serves as upstream" {
    start_server 127.0.0.53 answer
    printf 'nameserver 127.0.0.53\noptions edns0 trust-ad\nsearch .\n' >/etc/resolv.conf
    allow a.mock.test
    run -0 session -q -- sh -c 'dig +short a.mock.test; dig +short @127.0.0.53 b.mock.test'
    assert_equal "$output" "$ECHO"
    assert_equal "$(cut -d' ' -f2 "$TEST_DIR/127.0.0.53")" a.mock.test
}

@test "absent, refusing and silent servers are passed over, and a silent one only once" {
    start_server $MOCK refuse
    start_server $MOCK2 silent
    allow '*.lab.test'
    use_servers 198.51.100.56 $MOCK "$DNS"
    run -0 session dig +short +tries=1 api.lab.test
    assert_equal "$output" "$WEB"
    file_has "$TEST_DIR/$MOCK" api.lab.test

    use_servers $MOCK $MOCK2 "$DNS"
    run -0 session dig +short +tries=1 api.lab.test echo.lab.test
    assert_equal "${lines[*]}" "$WEB $ECHO"
    assert_equal "$(cut -d' ' -f2 "$TEST_DIR/$MOCK2")" api.lab.test
}

@test "an outage is SERVFAIL before the stub gives up, and no denial" {
    start_server $MOCK silent
    use_servers $MOCK
    allow api.lab.test
    run -0 session dig +tries=1 +time=5 api.lab.test
    assert_contains "$output" 'status: SERVFAIL'
    assert_event type=dns verdict=allow reason=upstream-failed host=api.lab.test
    refute_event verdict=deny
}

@test "a session follows the host to new name servers" {
    use_mock
    allow '*.lab.test'
    start_shell
    ask 'dig +short api.lab.test'
    assert_equal "$output" "$ECHO"
    use_servers "$DNS"
    ask 'dig +short www.lab.test'
    assert_equal "$output" "$WEB"
}

@test "the cache answers until the TTL ends, and every lookup is on the record" {
    use_mock
    allow '*.mock.test'
    run -0 session_python <<END
socket.gethostbyname('brief.mock.test')
time.sleep(1.1)
socket.gethostbyname('brief.mock.test')
for _ in range(500):
    socket.gethostbyname('a.mock.test')
END
    assert_equal "$(cut -d' ' -f2 "$TEST_DIR/$MOCK" | xargs)" \
        "brief.mock.test brief.mock.test a.mock.test"
    assert_equal "$(record -s 'map(select(.host == "a.mock.test") | .count // 1) | add')" 500
}

@test "quick repeats share lines, which count each answer under its own name and verdict" {
    allow '*.wild.test'
    start_session -q -- python3 -c "
import collections, itertools, socket
answers = collections.Counter()
try:
    for turn in itertools.count():
        name = f'n{turn // 4 % 20}.wild.test'
        socket.gethostbyname(name)
        answers[name] += 1
        if turn == 200:
            print('busy', flush=True)
except OSError:
    print(*(f'{name} {count}' for name, count in sorted(answers.items())), sep='\n')
" >"$TEST_DIR/said"
    local client=$!
    wait_until file_has "$TEST_DIR/said" busy
    "$CORDON" deny "$(last_session)" --net '*.wild.test'
    wait "$client"
    # The deny may come between the record of one lookup and its answer.
    local beyond
    beyond=$(record -s 'map(select(.type == "dns" and .verdict == "allow")) | group_by(.host)[]
        | "\(.[0].host) \(map(.count // 1) | add)"' | join -a 2 - <(sed 1d "$TEST_DIR/said") |
        awk '$2 != $3 { print $2 - $3 }')
    assert_equal "${beyond#1}" ""
    assert_equal "$(record -s 'any(.type == "dns" and .count > 1)')" true
    assert_equal "$(record 'select(.verdict == "deny" and .count > 1)')" ""
}

# The rebinding guard

@test "a name cannot lead to loopback, link-local or the host" {
    allow '*.wild.test' host.wild.test
    run -0 dig +short loopback.wild.test host.wild.test
    assert_equal "${lines[*]}" "127.0.0.1 $HOST"
    run -0 session -q -- dig +short {loopback,host}.wild.test loopback.wild.test AAAA \
        host.wild.test AAAA
    assert_equal "$output" ""
    assert_event type=dns reason=rebinding-local host=loopback.wild.test
    assert_event type=dns reason=rebinding-local host=host.wild.test query=AAAA

    use_mock
    allow mixed.mock.test
    run -0 session -q -- dig +short mixed.mock.test mixed.mock.test
    assert_equal "${lines[*]}" "$ECHO $ECHO"
    assert_equal "$(record 'select(.verdict == "deny").addresses' | sort -u)" \
        '["127.0.0.1","169.254.169.254","0.0.0.0"]'
}

@test "an address that the host gains later is guarded too, unless it is declared" {
    lab_dns '198.51.100.77 a.late.test b.late.test'
    allow '*.late.test'
    start_shell
    ask 'dig +short a.late.test'
    assert_equal "$output" 198.51.100.77
    ip address add 198.51.100.77 dev lo
    ask 'dig +short b.late.test'
    ip address del 198.51.100.77/32 dev lo
    assert_equal "$output" ""

    allow '*.wild.test' "$HOST:8000"
    run -0 session dig +short host.wild.test
    assert_equal "$output" "$HOST"
}

@test "a wildcard reaches a private range only under private_names" {
    policy <<END
network:
  allow: ["*.wild.test:80", "*.corp.test:80", "warehouse.internal:80"]
  private_names: [corp.test]
exec: any
END
    run -0 session curl -sS http://db.corp.test/ http://warehouse.internal/
    run -0 control curl -sS "http://$DECOY_PRIVATE/"
    run -7 session sh -c "dig +short private.wild.test; curl -sS http://$DECOY_PRIVATE/"
    assert_decoy_saw_nothing
    assert_event type=dns reason=rebinding-private host=private.wild.test
}

# Open addresses

@test "a connect right after the answer is never denied" {
    use_mock
    allow rotate.mock.test:7001
    run -0 session_python <<<"print(sum(echo('rotate.mock.test') for _ in range(1000)))"
    assert_equal "$output" 1000
    refute_event verdict=deny
    assert_event type=connect host=rotate.mock.test address=10.30.3.232
}

@test "an address stays open after its TTL" {
    use_mock
    allow brief.mock.test:7001
    run -0 session_python <<END
address = socket.gethostbyname('brief.mock.test')
time.sleep(2)
assert echo(address)
END
}

@test "a name rotates through 2,000 addresses, and the first still connects" {
    use_mock
    allow rotate.mock.test:7001
    run -0 session_python <<END
addresses = [socket.gethostbyname('rotate.mock.test') for _ in range(2000)]
print(len(set(addresses)), all(echo(address) for address in addresses[::50]))
END
    assert_equal "$output" "2000 True"
}

@test "past its bound the table closes the oldest address, and a cached name opens it again" {
    use_mock
    allow '*.mock.test:7001' bulk.mock.test:7001
    start_shell
    local connect="echo hi | socat - TCP:$ECHO:7001"
    ask "dig +short a.mock.test a.mock.test >/dev/null; $connect"
    assert_equal "$output" hi
    ask 'for i in $(seq 50); do echo bulk.mock.test; done | dig +short +tcp -f - | sort -u | wc -l'
    assert_equal "$output" 10000
    ask "$connect"
    assert_equal "$output" ""
    ask "dig +short a.mock.test >/dev/null; $connect"
    assert_equal "$output" hi
    assert_equal "$(grep -c ' a.mock.test' "$TEST_DIR/$MOCK")" 1

    local kilobytes
    kilobytes=$(awk '/^Pss:/ { sum += $2 } END { print sum }' \
        /proc/{"$SUPERVISOR","$(resolver_pid)"}/smaps_rollup)
    [[ $SANITIZED ]] || ((kilobytes < 10000)) || fail "the supervisor and the resolver hold $kilobytes kB"
}

@test "cordon deny stops a cached name and closes its addresses" {
    allow '*.lab.test:80' '*.lab.test:7001'
    start_shell
    ask 'dig +short api.lab.test echo.lab.test'
    assert_equal "$output" "$WEB"$'\n'"$ECHO"
    "$CORDON" deny "$(last_session)" --net api.lab.test
    ask "dig +short api.lab.test; curl -s http://$WEB/; echo hi | socat - TCP:$ECHO:7001"
    assert_equal "$output" hi
    wait_until has_event type=dns verdict=deny host=api.lab.test
}

# The child

@test "the resolver starts at the first query, without root, and dies with the supervisor" {
    allow api.lab.test
    start_shell
    run -1 resolver_pid
    ask 'dig +short api.lab.test'
    local child details
    child=$(resolver_pid)
    details=$(<"/proc/$child/status")
    assert_contains "$details" $'Uid:\t65521\t65521\t65521\t65521'
    assert_contains "$details" $'CapPrm:\t0000000000000000'
    assert_contains "$details" $'NoNewPrivs:\t1'
    assert_contains "$details" $'Gid:\t65521\t65521\t65521\t65521'
    assert_contains "$details" $'Seccomp:\t2'
    # Three listeners, the channel to root, and the event loop's two.
    assert_equal "$(find "/proc/$child/fd" -type l | wc -l)" 6

    kill -KILL "$SUPERVISOR"
    wait_until test ! -e "/proc/$child/fd/3"
    run -0 session true
}

@test "a resolver that dies is restarted five times, and then the session fails" {
    allow api.lab.test
    start_shell
    local child result=0
    for _ in {1..6}; do
        ask 'dig +short +tries=1 api.lab.test'
        assert_equal "$output" "$WEB"
        child=$(resolver_pid)
        kill -KILL "$child"
        wait_until has_ended "$child"
    done
    wait "$SUPERVISOR" || result=$?
    assert_equal "$result" 125
    assert_contains "$(<"$TEST_DIR/stderr")" "resolver stopped 6 times"
}

@test "stalled clients, junk and unanswered queries hold up nobody" {
    use_mock
    allow '*.mock.test'
    run -0 session_python <<END
socket.gethostbyname('a.mock.test')
stalled = [socket.create_connection(SERVER) for _ in range(200)]
for client in stalled[-100:]:
    client.sendall(b'\0\x40half')
noise = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for n in range(400):
    noise.sendto(query(f'silent.{n}.mock.test'), SERVER)
    noise.sendto(bytes([n % 256]) * n * 3, SERVER)
    time.sleep(0.001)

# Two queries in one write, the first of them never answered upstream, and then a half close.
client = socket.create_connection(SERVER)
client.sendall(framed(query('silent.mock.test', 1)) + framed(query('b.mock.test', 2)))
client.shutdown(socket.SHUT_WR)
replies = client.makefile('rb')
while size := replies.read(2):
    reply = replies.read(int.from_bytes(size, 'big'))
    print(reply[1], reply[3] & 15)
END
    assert_equal "$(grep -v cordon <<<"$output" | xargs)" "2 0 1 2"
}

@test "past the bound on waiting queries, the cache still answers" {
    use_mock
    allow '*.mock.test'
    run -0 session_python <<END
socket.gethostbyname('a.mock.test')
stub = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for n in range(513):
    stub.sendto(query(f'silent.{n}.mock.test', n), SERVER)
first = stub.recv(512)
print('got', int.from_bytes(first[:2], 'big'), first[3] & 15, socket.gethostbyname('a.mock.test'))
END
    assert_contains "$output" "got 512 2 $ECHO"
}

# bats test_tags=kernel
@test "a lookup names the program that asked, and a denied name's A and AAAA are one denial" {
    policy <<<$'network: {allow: [api.lab.test]}\nexec: {allow: [sh, curl, dig]}'
    run session sh -c "curl -s http://undeclared.test/; curl -s http://undeclared.test/
        dig +short +tcp api.lab.test; dig +short @$DNS6 undeclared.test TXT"
    assert_contains "$output" 'the lookup of undeclared.test'
    assert_equal "$(record 'select(.type == "dns") | "\(.verdict) \(.program) \(.pid > 0)"')" \
        "$(printf '%s true\n' 'deny /usr/bin/'{curl,curl} {allow,deny}' /usr/bin/dig')"
    assert_equal "$(record 'select(.type == "session.end") | .totals.dns.deny')" 3
}
