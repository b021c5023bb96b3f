# Signed policies, the ledger and statements, with keys and an agent that each test makes.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load containers

setup() {
    common_setup
    ETC=$CORDON_ROOT/etc/cordon
    LIB=$CORDON_ROOT/var/lib/cordon
    LEDGER=$LIB/ledger/ledger.jsonl
    mkdir -p "$ETC/policies"
    key ada
    trust ada
    printf '%s\n' 'version: 1' 'require_signed: true' >"$ETC/config.yaml"
    policy <<<'exec: {allow: ["true"]}'
}

key() {
    ssh-keygen -q -t ed25519 -N '' -f "$WORK/$1"
}

# trust KEY [OPTIONS]
trust() {
    echo "$1@lab.test ${2:-} $(<"$WORK/$1.pub")" >"$ETC/allowed_signers"
}

sign() {
    cordon policy sign --key "$WORK/ada" "$@"
}

# refused WORDS [OPTION...]
refused() {
    run -125 session "${@:2}" -- true
    assert_contains "$output" "$1"
}

entries() {
    cordon policy log --json | jq -s length
}

@test "only a signed, unaltered policy starts a session, whose record names the signer" {
    echo 'version: 1' >"${POLICY%/*}/part.yaml"
    echo 'include: [./part.yaml]' >>"$POLICY"
    refused 'not signed'
    run -125 cordon run -- true
    assert_contains "$output" require_signed
    sign "$POLICY"
    echo '# a comment changes nothing' >>"$POLICY"
    sed -i 's/$/\r/' "$POLICY.sig"
    session true
    assert_event type=session.start signer=ada@lab.test
    echo 'network: {allow: [api.lab.test]}' >>"${POLICY%/*}/part.yaml"
    refused 'has changed since it was signed'
    sed -i 's/"policy": {/&"network": {"allow": ["api.lab.test"]},/' "$POLICY.sig"
    refused 'does not fit the signed text'
}

@test "no flag widens a signed policy, and one may narrow it" {
    sign "$POLICY"
    for flag in --allow-net=api.lab.test --allow-exec=sh --allow-exec=any --env=A=b --audit \
        --workspace-mode=direct; do
        refused 'may widen' -w "$WORK" "$flag"
    done
    session -w "$WORK" --workspace-mode read-only -- true
    rm "$ETC/config.yaml"
    session --allow-exec=sh --env=A=b -- true
}

@test "a signed policy starts under a parent that ignores SIGCHLD" {
    sign "$POLICY"
    env --ignore-signal=CHLD "$CORDON" run -p "$POLICY" -- true
}

@test "a config.yaml that cannot be read starts nothing" {
    echo 'require_signed: [' >"$ETC/config.yaml"
    refused 'cannot tell whether'
    ln -sf missing "$ETC/config.yaml"
    refused 'cannot tell whether'
}

@test "a copy does not come to mean other paths or another name" {
    mkdir -p one/data two/data
    printf '%s\n' 'version: 1' 'exec: any' 'files: {read: [./data]}' >one/p.yaml
    sign one/p.yaml
    cp one/p.yaml* two/
    cp one/p.yaml one/q.yaml
    cp one/p.yaml.sig one/q.yaml.sig
    POLICY=one/p.yaml session true
    POLICY=two/p.yaml refused 'signed for the directory'
    POLICY=one/q.yaml refused 'signed under the name'
    sign --directory "$WORK/two/" one/p.yaml
    cp one/p.yaml.sig two/
    POLICY=two/p.yaml session true
}

@test "allowed_signers decides at each start, with its options and authorities" {
    sign "$POLICY"
    for options in 'namespaces="git"' 'valid-before="20200101"'; do
        trust ada "$options"
        refused 'does not accept the key'
    done
    key lab
    trust lab
    refused 'does not accept the key'
    run -1 sign "$POLICY"
    ssh-keygen -q -s lab -I ada -n lab@lab.test ada.pub
    trust lab 'cert-authority,namespaces="cordon-policy"'
    cordon policy sign --key ada-cert.pub "$POLICY"
    session true
    assert_event signer=lab@lab.test
}

@test "an author without root signs through an agent, and root enters it later" {
    use_test_user
    cp "$POLICY" mine.yaml
    background setpriv --reuid "$TEST_UID" --regid "$TEST_UID" --clear-groups \
        ssh-agent -D -a "$WORK/agent" >/dev/null
    wait_until test -S agent
    SSH_AUTH_SOCK=$WORK/agent as_user ssh-add -q ada
    rm ada
    run -2 cordon policy sign --key ada.pub mine.yaml
    assert_contains "$output" --preserve-env=SSH_AUTH_SOCK
    export SSH_AUTH_SOCK=$WORK/agent
    as_user "$CORDON" policy sign --key ada.pub --reason 'first draft' mine.yaml
    assert_equal "$(entries)" 0
    cordon policy enter mine.yaml
    cordon policy enter mine.yaml
    assert_equal "$(entries)" 1
    assert_contains "$(cordon policy log mine)" 'by ada@lab.test: first draft'
    cordon policy sign --key ada.pub mine.yaml
    assert_equal "$(stat -c %u mine.yaml.sig) $(entries)" "$TEST_UID 2"
}

@test "a withdrawn version starts nothing, nor does cutting the ledger back revive it" {
    sign "$POLICY"
    cordon policy withdraw --reason 'too wide' "$POLICY"
    refused withdrawn
    run -1 cordon policy enter "$POLICY"
    cp "$LEDGER" whole
    sed -i '$d' "$LEDGER"
    refused 'cut back'
    run -1 cordon verify ledger
    assert_contains "$output" 'cut back'
    rm "$LEDGER"
    refused 'cut back'
    sed 's/too wide/too tall/' whole >"$LEDGER"
    refused 'cannot be trusted'
    cp whole "$LEDGER"
    sign "$POLICY"
    session true
    cordon verify ledger
}

@test "withdrawing by a session that flags narrowed does not pass for a withdrawal" {
    sign "$POLICY"
    session --name narrowed -w "$WORK" --workspace-mode read-only -- true
    session --name plain -- true
    run -1 cordon policy withdraw session:narrowed
    assert_contains "$output" 'nothing was withdrawn'
    assert_equal "$(entries)" 1
    cordon policy withdraw session:plain
    refused withdrawn
}

@test "containers need a signed policy too, and audit mode does not widen it" {
    printf '%s\n' 'version: 1' 'exec: any' >"$ETC/policies/web.yaml"
    RUNTIME=("$CORDON" runtime --policy web)
    container_make one true
    run ! container_run one
    assert_contains "$output" 'not signed'
    sign web
    container_make two true
    container_run two
    assert_event type=session.start signer=ada@lab.test
    RUNTIME+=(--audit)
    container_make three true
    run ! container_run three
    assert_contains "$output" 'may widen'
    RUNTIME=(runc)
    container_make four sleep 60
    container_start four
    run -2 cordon attach --audit -p web --pid "$CONTAINER_PID"
    assert_contains "$output" 'may widen'
}

@test "each session's policy, with its flags, stays retrievable" {
    rm "$ETC/config.yaml"
    session --name first --env A=b -- true
    session --name second --env A=b -- true
    digest=$(record 'select(.type == "session.start").policy_sha256')
    sign "$POLICY"
    signed=$(cordon policy log --json | jq -r .policy_sha256)
    rm "$POLICY"
    cordon rm first
    assert_contains "$(cordon policy show session:second)" "# sha256 $digest"
    assert_equal "$(cordon policy show --json "sha256:${digest:0:8}" | jq -r .env.set.A)" b
    run -1 cordon policy diff "$signed" session:second
    sed -i 's/"b"/"c"/' "$LIB"/sessions/*/policy-*.json
    run -2 cordon policy show session:second
    assert_contains "$output" altered
}

@test "concurrent signers lose no entry, and killed ones leave the ledger readable" {
    local pids=()
    for i in {1..12}; do
        sign --reason "signer $i" "$POLICY" &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert_equal "$(cordon policy log --json | jq -r .reason | sort -u | wc -l)" 12
    RANDOM=7
    for i in {1..30}; do
        before=$(entries)
        # The lock holds the signer back until it is about to read and write.
        exec {lock}<"$LEDGER"
        flock "$lock"
        "$CORDON" policy sign --key ada --reason "killed $i" "$POLICY" {lock}<&- &
        wait_until grep -q -- "-> FLOCK.* $! " /proc/locks
        exec {lock}<&-
        sleep "$(printf '0.%04d' $((RANDOM % 200)))"
        kill -9 $! || true
        wait $! || true
        (($(entries) >= before))
    done
    printf '{"v":1,"seq":' >>"$LEDGER"
    sign "$POLICY"
    cordon verify ledger
}

@test "a full disk refuses an entry whole" {
    mkdir -p "$LIB"
    mount -t tmpfs -o size=256k,mode=755 none "$LIB"
    local made=0 failed=0 sound=0
    RANDOM=11
    for i in {1..20}; do
        cat /dev/zero >"$LIB/filler" || true
        truncate -s "-$((RANDOM % 4 * 4096))" "$LIB/filler"
        if sign --reason "$(printf '%*s' $((RANDOM % 2000)) "$i")" "$POLICY"; then
            made=$((made + 1))
        else
            failed=$((failed + 1))
        fi
        cordon policy log >/dev/null && [[ $(entries) == "$made" ]] && sound=$((sound + 1))
    done
    umount "$LIB"
    assert_equal "$sound" 20
    ((made > 0 && failed > 0))
}

@test "a stranger checks a statement by its own steps, and they fail on an altered one" {
    echo 'description: "<b>x</b> ``` [a](b)"' >>"$POLICY"
    sign --reason $'one\n```sh\nfalse\n```\n{\n# two\e[2J' "$POLICY"
    mkdir stranger tools
    ln -s /usr/bin/{ssh-keygen,sed,tr,grep} tools/
    cordon policy export "$POLICY" >page
    sed -n '/^```sh$/,/^```$/p' page | sed '1d;$d' >steps
    check() { sed "$1" page >stranger/statement.md && env -i -C stranger PATH="$WORK/tools" /bin/sh ../steps; }
    run -0 check ''
    assert_contains "$output" "$(ssh-keygen -lf ada.pub | cut -d' ' -f2)"
    run -0 check 's/$/\r/'
    run ! check 's/^        "true"/        "sh"/'
    assert_contains "$(<page)" '- It may run `true`.'
    assert_contains "$(<page)" '```` <b>x</b> ``` [a](b) ````'
    run -1 grep -e '^# two' -e $'\e' page
    cordon policy withdraw "$POLICY"
    assert_contains "$(cordon policy export "$POLICY")" 'This version is withdrawn'
}

@test "what the first release signed and entered still holds" {
    cp -r "$REPO"/tests/fixtures/signed-v1/* .
    cp allowed_signers "$ETC/"
    POLICY=agent.yaml session true
    assert_event signer=ada@lab.test
    cordon verify --key host.pub ledger.jsonl
}
