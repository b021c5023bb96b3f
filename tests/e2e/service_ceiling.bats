#!/usr/bin/env bats
# users.ceiling: what a served caller may ask for.

load helpers

setup() {
    common_setup
    ETC=$CORDON_ROOT/etc/cordon
    CEILING=$ETC/policies/top.yaml
    mkdir -p "$ETC/policies"
    printf 'version: 1\nusers: {ceiling: top}\n' >"$ETC/config.yaml"
    cd "$WORK" || return
    start_service
}

ceiling() {
    printf '%s\n' 'version: 1' "$@" >"$CEILING"
    chmod 600 "$CEILING"
}

member() {
    as_member "$TEST_UID" "$CORDON" "$@"
}

# exceeds TEXT ARGUMENT...
exceeds() {
    run -125 member "${@:2}"
    assert_contains "$output" "exceeds this host's ceiling"
    assert_contains "$output" "$1"
}

# A directory of the member's own.
own() {
    install -d -o "$TEST_UID" "$@"
}

@test "under a ceiling that only downloads, a member cannot lift its rule on requests" {
    ceiling 'include: [shell, npm]'
    echo '{version: 1, network: {allow: [{to: registry.npmjs.org, requests: [GET /a/*]}]}}' >less.yaml
    sed s/GET/PUT/ less.yaml >more.yaml
    run -0 member run -p shell -p less.yaml -- true
    exceeds 'makes the request PUT /a/* to registry.npmjs.org' run -p shell -p more.yaml -- true
    exceeds 'without the broker' run -p shell -p npm --allow-net registry.npmjs.org -- true

    local id
    id=$(member start -p shell -p npm)
    run ! member allow "$id" --net registry.npmjs.org
    assert_contains "$output" 'without the broker'
    member stop "$id"
}

@test "a ceiling admits its presets, and names each flag that exceeds it; root is not bound" {
    ceiling 'include: [claude-code, shell]'
    own bin project
    install /bin/true bin/claude
    run -0 member run -p shell -- sh -c true
    exceeds 'exec: runs /usr/bin/perl' run -- perl -e 1
    exceeds 'reaches a.test' run --allow-net a.test --allow-exec any --env A=1 --audit \
        -w project --workspace-mode direct -- true
    for key in 'runs any program' 'sets A' 'audit mode' files.workspace; do
        assert_contains "$output" "$key"
    done
    exceeds 'reaches a.test' start --allow-net a.test
    exceeds 'without the broker' run --allow-net api.anthropic.com -- true
    run -0 "$CORDON" run --allow-net a.test -- perl -e 1

    install /bin/true bin/gsettings
    agent() {
        as_member "$TEST_UID" env PATH="$WORK/bin:/usr/bin" ANTHROPIC_API_KEY=throw-away \
            "$CORDON" run -p claude-code -w project -- claude
    }
    run -125 agent
    assert_contains "$output" "runs $WORK/bin/gsettings"
    ceiling 'include: [claude-code, shell]' "exec: {allow: [$WORK/bin/]}"
    run -0 agent
}

@test "the clipboard opens only if the ceiling opens it" {
    policy <<<'terminal: {clipboard: true}'
    ceiling 'exec: any'
    exceeds terminal.clipboard run -p "$POLICY" --allow-exec true -- true
    ceiling 'exec: any' 'terminal: {clipboard: true}'
    run -0 member run -p "$POLICY" --allow-exec true -- true
}

@test "a home is kept only as far as the ceiling keeps it" {
    ceiling 'exec: any' 'files: {home: [talks/]}'
    policy <<<$'exec: any\nfiles: {home: [talks/today/]}'
    run -0 member run -p "$POLICY" -- true
    policy <<<$'exec: any\nfiles: {home: keep}'
    exceeds files.home run -p "$POLICY" -- true
}

@test "paths are judged by where they lead" {
    own mine mine/data mine/data/kept mine/private
    ceiling 'exec: {allow: ["true"]}' \
        "files: {write: [$WORK/mine/data], read: [$WORK/mine/link, $WORK/mine/data/kept]}"
    ln -s /usr/bin/id mine/true
    ln -s private mine/link
    run -0 member run -- true
    run -125 as_member "$TEST_UID" env PATH="$WORK/mine" "$CORDON" run -- true
    assert_contains "$output" 'exec: runs /usr/bin/id'

    policy <<<$'exec: {allow: ["true"]}\n'"files: {read: [$WORK/mine/link]}"
    exceeds "reads $WORK/mine/private" run -p "$POLICY" -- true
    policy <<<$'exec: {allow: ["true"]}\n'"files: {write: [$WORK/mine/data]}"
    exceeds "writes $WORK/mine/data/kept" run -p "$POLICY" -- true
    policy <<<$'exec: {allow: ["true"]}\n'"files: {write: [$WORK/mine/data], read: [$WORK/mine/data/kept]}"
    run -0 member run -p "$POLICY" -- true

    ceiling 'exec: any' 'files: {read: [~/private]}'
    policy <<<$'exec: any\nfiles: {read: [~/private]}'
    run -125 as_member "$TEST_UID" env HOME="$WORK/mine" "$CORDON" run -p "$POLICY" -- true
    assert_contains "$output" "reads $WORK/mine/private"
}

@test "programs can be left free, while denials, hidden files and limits are added" {
    ceiling 'exec: {allow: [any], deny: [id]}' 'network: {allow: ["*.a.test"], deny: [no.a.test]}' \
        'files: {hide: [secret]}' 'limits: {time: 1h}'
    own project
    echo hidden | tee project/secret >project/plain
    run -0 member run --allow-exec any --allow-net '*.a.test' --env A=1 -w project -- cat plain
    run member run -w project -- cat secret
    [[ $output != *hidden* ]]
    run -0 member run --allow-exec any --env PATH=/nowhere -- /usr/bin/whoami
    run -126 member run --allow-exec any --env PATH=/nowhere -- /usr/bin/id
    run member run --allow-net '*.a.test' -- getent hosts no.a.test
    assert_contains "$output" 'only root can allow what exceeds it'
    exceeds 'reaches b.test' run --allow-net b.test -- true
    policy <<<$'exec: any\nlimits: {time: 2h}'
    exceeds limits.time run -p "$POLICY" -- true
    policy <<<$'exec: any\ncredentials: {id: {issuer: jwt, audience: a, ttl: 1m}}'
    exceeds 'credential id' run -p "$POLICY" -- true

    ceiling 'exec: any' 'limits: {time: 1s}'
    run -124 member run -- sleep 30
}

@test "a missing, bad or writable ceiling stops every served start, and is not quoted" {
    run -125 member run -- true
    assert_contains "$output" 'the ceiling cannot be used'
    ceiling 'confidential: 1'
    run -125 member run -- true
    [[ $output == *'cannot be used'* && $output != *confidential* ]]
    ceiling 'exec: any'
    run -0 member run -- true
    chown "$TEST_UID" "$CEILING"
    run -125 member run -- true
    assert_contains "$output" 'others than root can change'
    run -0 "$CORDON" run -- true
}

@test "settings that only root can read or reach still bind a member" {
    ceiling 'include: [shell]'
    chmod 600 "$ETC/config.yaml"
    chmod 700 "$ETC/policies" "$ETC"
    run -0 member run -- true
    run -125 member run --allow-net example.com -- true
    assert_contains "$output" "exceeds this host's ceiling"
    chmod 666 "$CEILING"
    run -125 member run -- true
    assert_contains "$output" 'no session starts'
}

@test "a grant is judged by the present ceiling, without denies that end; root may widen" {
    ceiling 'include: [shell]' 'network: {allow: ["localhost:7001", "localhost:7002"]}'
    id=$(member start -q 3>&-)
    run -0 member allow "$id" --net localhost:7001
    run -0 member deny "$id" --net localhost:7003 --for 1h
    run ! member allow "$id" --net localhost:7002-7003
    assert_contains "$output" "exceeds this host's ceiling"
    run -0 "$CORDON" allow "$id" --net localhost:7004

    ceiling 'include: [shell]' 'network: {allow: ["localhost:7005"]}'
    run ! member allow "$id" --net localhost:7002
    assert_contains "$output" "exceeds this host's ceiling"
    run -0 member allow "$id" --net localhost:7005
    run -0 member stop "$id"
}

@test "the example is a ceiling, and binds listening and learn too" {
    cp "$POLICIES/examples/ceiling.yaml" "$CEILING"
    run -0 member run -p shell -- true
    policy <<<$'exec: {allow: ["true"]}\nnetwork: {listen: [7001], private_names: [a.test], allow: ["*.a.test"]}'
    exceeds 'port 7001' run -p "$POLICY" -- true
    own learned
    run ! member learn -o learned/policy.yaml -- true
    assert_contains "$output" 'audit mode'
}

@test "a credential's source is the ceiling's own" {
    own mine
    credential='credentials: {key: {issuer: command, ttl: 1m, from: {command: [./key]}}}'
    ceiling 'exec: any' "$credential"
    printf '%s\n' 'version: 1' 'exec: any' "$credential" >mine/policy.yaml
    exceeds 'key has another ./key' run -p mine/policy.yaml -- true

    credential='credentials: {key: {issuer: command, ttl: 1m, from: {command: [echo, system]}}}'
    ceiling 'exec: any' "$credential"
    policy <<<$'exec: any\n'"$credential"
    install /bin/false mine/echo
    run -0 as_member "$TEST_UID" env PATH="$WORK/mine:/usr/bin" "$CORDON" run -p "$POLICY" -- \
        cat /run/credentials/key
    assert_contains "$output" system
}

# bats test_tags=kernel
@test "a program is granted only within the ceiling" {
    [[ $ENGINE == bpf-lsm ]] || skip 'only bpf-lsm can widen the programs of a running session'
    ceiling 'exec: {allow: [sh, id]}'
    policy <<<'exec: {allow: [sh]}'
    id=$(member start -q -p "$POLICY" 3>&-)
    run -0 member allow "$id" --exec id
    run ! member allow "$id" --exec whoami
    assert_contains "$output" "ceiling: exec: runs /usr/bin/whoami"
    run -0 "$CORDON" allow "$id" --exec whoami
    run -0 member stop "$id"
}

@test "a rule for the session's own directory needs the same in the ceiling, and shows nothing" {
    own mine
    mkdir tools
    install /bin/true tools/tool
    ceiling "exec: {allow: [sh, cp, $WORK/tools/]}"
    exceeds 'exec: runs /tmp' run --allow-exec /tmp/ -- sh -c :
    run -0 member run --allow-exec "$WORK/tools/" -- sh -c :
    run -125 as_member "$TEST_UID" env HOME="$WORK/tools" "$CORDON" run \
        --allow-exec "$WORK/tools/" -- sh -c :
    assert_contains "$output" "exec: runs $WORK/tools"

    ceiling 'exec: {allow: [sh, cp, /var/tmp/]}'
    run -0 member run --allow-exec /var/tmp/ --allow-exec cp -- \
        sh -c 'cp /bin/true /var/tmp/x && /var/tmp/x'
    exceeds "exec: shows $WORK/tools" run --allow-exec "$WORK/tools/" -- sh -c :
}

@test "a link of the caller's does not put its home over the ceiling's programs" {
    ceiling 'exec: {allow: [sh, cp, /usr/lib/git-core/]}'
    own mine
    ln -s /usr mine/usr
    policy <<<"exec: {allow: [sh, $WORK/mine/usr/bin/cp, /usr/lib/git-core/]}"
    plant() {
        as_member "$TEST_UID" env HOME="$1" "$CORDON" run -p "$POLICY" -- \
            sh -c 'cp /usr/bin/id ~/id && echo copied && /usr/lib/git-core/id'
    }
    run -127 plant "$WORK/mine/home"
    assert_contains "$output" copied
    run plant "$WORK/mine/usr/lib/git-core"
    refute_contains "$output" uid=
    assert_contains "$output" 'through a link'

    echo 'files: {home: keep}' | tee -a "$CEILING" >>"$POLICY"
    run -127 plant "$WORK/mine/home"
    run -125 plant "$WORK/mine/usr/lib/git-core"
    assert_contains "$output" 'through a link'
}

@test "the ceiling binds mcp and --resume" {
    ceiling 'include: [shell]'
    own project
    run -0 member mcp </dev/null
    exceeds 'reaches a.test' mcp --allow-net a.test </dev/null
    echo words | tee project/secret >project/plain
    run -0 member run --name first -w project -- sh -c ': >new'

    ceiling 'include: [shell]' 'files: {hide: [secret]}'
    exceeds 'reaches a.test' run --resume first --allow-net a.test -- true
    run -0 member run -q --resume first -- ls
    assert_equal "$output" $'new\nplain'
}

@test "the ceiling binds sockets and private names" {
    own mine
    python3 -c 'import socket, sys
for path in sys.argv[1:]: socket.socket(socket.AF_UNIX).bind(path)' mine/open mine/closed
    chmod 666 mine/*
    ln -s closed mine/link
    ceiling 'exec: any' "network: {allow: [\"unix:$WORK/mine/open\", \"unix:$WORK/mine/link\", \"*.a.test\"]}"
    run member run --allow-net "unix:$WORK/mine/open" -- true
    refute_contains "$output" ceiling
    exceeds "unix:$WORK/mine/closed" run --allow-net "unix:$WORK/mine/closed" -- true
    exceeds "unix:$WORK/mine/closed" run --allow-net "unix:$WORK/mine/link" -- true

    policy <<<$'exec: any\nnetwork: {allow: ["*.a.test"], private_names: [a.test]}'
    exceeds 'at private addresses' run -p "$POLICY" -- true
    cp "$POLICY" "$CEILING"
    run -0 member run -p "$POLICY" -- true
}

@test "a token has the ceiling's audience, and no more of its scope and ttl" {
    token() {
        policy <<<$'exec: any\n'"credentials: {id: {issuer: jwt, $1}}"
    }
    token 'audience: a, scope: [read, list], ttl: 5m'
    cp "$POLICY" "$CEILING"
    token 'audience: a, scope: [read], ttl: 1m'
    run -0 member run -p "$POLICY" -- test -s /run/credentials/id
    token 'audience: b, scope: [write], ttl: 6m'
    exceeds 'audience of id goes from a to b' run -p "$POLICY" -- true
    assert_contains "$output" 'the scope write'
    assert_contains "$output" 'ttl of id'
    token 'audience: a, ttl: 1m'
    exceeds 'leaves the scope' run -p "$POLICY" -- true
}

@test "a signature does not lift the ceiling, and what the ceiling adds does not break one" {
    ssh-keygen -q -t ed25519 -N '' -f key
    echo "ada@lab.test $(<key.pub)" >"$ETC/allowed_signers"
    echo 'require_signed: true' >>"$ETC/config.yaml"
    policy <<<$'exec: {allow: ["true"]}\nnetwork: {allow: [a.test]}'
    env -u SUDO_UID -u SUDO_GID -u SUDO_USER "$CORDON" policy sign --key key "$POLICY"
    "$CORDON" policy enter "$POLICY"
    ceiling 'exec: any' 'network: {allow: [a.test], deny: [b.test]}' 'limits: {time: 1h}'
    run -0 member run -p "$POLICY" -- true
    ceiling 'exec: any'
    exceeds 'reaches a.test' run -p "$POLICY" -- true
}

@test "approve offers only what the ceiling allows, when the starter has gone" {
    install /bin/true tool
    ceiling 'include: [shell]' "exec: {allow: [getent, $WORK/tool]}" 'network: {allow: [a.test]}'
    id=$(member start -q --ask=0 --allow-exec getent 3>&-)
    run -2 member exec "$id" -- getent ahostsv4 b.test. a.test.
    find_session
    cp "$BATS_TEST_DIRNAME/approver.py" .
    run -0 as_member "$TEST_UID" python3 approver.py "$CORDON" b.test:443=refused a.test:443=s
    assert_equal "$(jq -r 'select(.type == "grant") | .rule' "$RECORD")" a.test
    run -0 member stop "$id"
}

@test "--listen opens only the session's ports that the ceiling lists" {
    ceiling 'include: [shell]' 'network: {listen: [3000, 3001]}'
    exceeds 'port 4000' run -p shell --listen 3000:4000 -- true
    id=$(member start -q --listen 0:3000 3>&-)
    run -0 member allow "$id" --listen 0:3001
    run -2 member allow "$id" --listen 4000
    assert_contains "$output" "exceeds this host's ceiling"
    run -0 member stop "$id"
}

@test "under a ceiling, exec --env needs a session that could set the variable itself" {
    ceiling 'include: [shell]' 'exec: {allow: [printenv]}'
    policy <<<'exec: {allow: [printenv]}'
    id=$(member start -q -p "$POLICY" 3>&-)
    run -125 member exec "$id" --env A=1 printenv A
    assert_contains "$output" 'under a ceiling'
    run -0 member exec "$id" --cwd /tmp printenv HOME
    run -0 member stop "$id"
    id=$(member start -q --allow-exec printenv 3>&-)
    run -0 member exec "$id" --env A=1 printenv A
    run -0 member stop "$id"
}
