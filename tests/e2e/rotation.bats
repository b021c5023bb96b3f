# The record on the disk: its parts, its bound, a full disk, and how long it is kept.
# shellcheck disable=SC2016,SC2154

load helpers

teardown() {
    [[ ! ${FULL_DISK-} ]] || umount "$FULL_DISK"
    common_teardown
}

# configure KEYS: the `record` of config.yaml.
configure() {
    mkdir -p "$CORDON_ROOT/etc/cordon"
    printf 'version: 1\nrecord: {%s}\n' "$1" >"$CORDON_ROOT/etc/cordon/config.yaml"
}

# Each of these lookups of an undeclared name is a denial of its own. Takes how many.
LOOKUPS='for ((i = 0; i < $0; i++)); do : 2>/dev/null <"/dev/tcp/n$i.undeclared.test/80"; done; echo finished'

has_begun() {
    [[ $(cordon ps -a) == *" $1 "* ]]
}

assert_whole() {
    record -es 'map(.seq) == [range(1; length + 1)] and last.type == "session.end"'
    cordon verify "$SESSION"
}

@test "a rotated record reads, is followed and verifies as one stream" {
    configure 'part_size: 16K'
    start_session --quiet --name long -- bash -c "$LOOKUPS" 600
    local pid=$!
    wait_until has_begun long
    timeout 60 "$CORDON" events -f long >"$TEST_DIR/followed"
    wait "$pid"
    assert_whole
    local parts=("${RECORD%/*}"/record.*.jsonl.gz)
    ((${#parts[@]} > 1))
    zcat -f "${parts[@]}" "$RECORD" | cmp - "$TEST_DIR/followed"
    assert_equal "$(cordon ps -a --json | jq -r '.[].state')" ended

    truncate -s -100 "${parts[1]}"
    run -1 cordon verify "$SESSION"
    run -2 cordon events "$SESSION"
    assert_contains "$output" "${parts[1]##*/} is corrupt"
}

@test "a stored rotated record and the stored keys of config.yaml still open" {
    local fixture=$REPO/tests/fixtures/record-rotated-v1 kept
    kept=$CORDON_ROOT/var/lib/cordon/sessions/$(jq -rs 'last.session' "$fixture/record.jsonl")
    mkdir -p "$kept" "$CORDON_ROOT/etc/cordon"
    cp "$fixture"/record.* "$kept"
    cp "$REPO/tests/fixtures/config-record-v1/config.yaml" "$CORDON_ROOT/etc/cordon"
    cordon events | cmp - <(zcat -f "$fixture"/*.gz "$fixture/record.jsonl")
    cordon verify --key "$fixture/seal.pub" "${kept##*/}"
    cordon prune
}

@test "kill -9 at seeded moments leaves a record that verifies" {
    configure 'part_size: 16K'
    RANDOM=7
    local round pid
    for round in 1 2 3; do
        start_session --quiet --name "r$round" -- bash -c "$LOOKUPS" 20000
        pid=$!
        wait_until has_begun "r$round"
        sleep "0.$((RANDOM % 30 + 10))"
        kill -KILL "$pid"
        wait "$pid" || true
        cordon ps
        assert_whole
        assert_event type=session.end reason=crash
    done
}

@test "a disk that fills at seeded moments stops the session, and its record says why" {
    RANDOM=11
    configure 'part_size: 32K'
    mkdir -p "$CORDON_ROOT/var/lib/cordon"
    for _ in 1 2 3; do
        FULL_DISK=$CORDON_ROOT/var/lib/cordon
        mount -t tmpfs -o "size=$((180 + RANDOM % 100))k" full "$FULL_DISK"
        run -125 session --quiet -- bash -c "$LOOKUPS" 20000
        refute_contains "$output" finished
        assert_contains "$(record 'select(.type == "session.end").message')" "No space left on device"
        assert_whole
        umount "$FULL_DISK"
        FULL_DISK=
    done
}

@test "a session that fills its record stops with the reason" {
    configure 'max_size: 64K'
    run -125 session --quiet -- bash -c "$LOOKUPS" 20000
    assert_contains "$output" "raise record.max_size in config.yaml"
    refute_contains "$output" finished
    assert_whole
    (($(stat -c %s "$RECORD") < 68 * 1024))
}

@test "rm and prune keep a session for the retention time" {
    session true
    find_session
    configure 'retention: 30d'
    run -2 cordon rm "$SESSION"
    assert_contains "$output" "record.retention"
    cordon prune --older-than 0
    cordon prune
    [[ -e $RECORD ]]
    configure 'retention: 1ms'
    assert_equal "$(cordon prune)" "$SESSION"
}

@test "arguments can be left out" {
    policy <<<'exec: {allow: [bash, sleep]}'
    session bash -c 'sleep 0.0042; :'
    assert_contains "$(record)" 0.0042
    configure 'arguments: false'
    session bash -c 'sleep 0.0043; :'
    assert_event type=session.start arguments=false
    refute_contains "$(cordon events && cordon ps -a && cordon ps -a --json)" 0.0043
    run -1 grep -rF 0.0043 "$CORDON_ROOT/var/lib"
}

@test "a mistake in the record's settings starts no session" {
    configure 'max_size: 100'
    run -125 session true
    assert_contains "$output" 'config.yaml:2:20: '
    assert_contains "$output" 'give a size from 64K to 1T'
}
