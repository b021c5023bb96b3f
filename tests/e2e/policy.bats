#!/usr/bin/env bats
# `cordon policy`, and what a policy's mistakes do to a session. The verbs only read text, so the
# addresses in the tests of warnings are never contacted.
# shellcheck disable=SC2016,SC2154

load helpers

# warns POLICY TEXT: the policy is valid, and draws one warning, with its place.
warns() {
    policy <<<"$1"
    run -0 --separate-stderr cordon policy check -w . "$POLICY"
    assert_contains "$output" 'ok with 1 warning,'
    assert_contains "$stderr" "cordon: $POLICY:2:"
    assert_contains "$stderr" "$2"
}

is_quiet() {
    policy <<<"$1"
    run -0 --separate-stderr cordon policy check -w . "$POLICY"
    assert_equal "$stderr" ''
}

@test "policy: every preset and example is valid, draws no warning but dev, and needs no root" {
    use_test_user
    local file
    for file in "$POLICIES"/*.yaml "$POLICIES"/examples/*.yaml; do
        run -0 --separate-stderr as_user "$CORDON" policy check "$file"
        if [[ $file == */dev.yaml ]]; then
            assert_contains "$output" "$file: ok with 1 warning, sha256 "
            assert_contains "$stderr" 'whatever a session puts there can run'
            continue
        fi
        assert_contains "$output" "$file: ok, sha256 "
        assert_equal "$stderr" ''
    done
}

@test "policy: a bad policy gives its place and a remedy, and the command does not run" {
    policy <<END
network:
  alow: [api.lab.test]
exec: any
files: {workspace: direct}
END
    local message="cordon: $POLICY:3:3: unknown key \"alow\"; did you mean \"allow\"?" action
    for action in check show; do
        run -2 --separate-stderr cordon policy "$action" "$POLICY"
        assert_equal "$stderr" "$message"
        assert_equal "$output" ''
    done
    run -125 session -w . -- touch ran
    assert_equal "$output" "$message"
    [[ ! -e ran ]]

    sed -i s/alow/allow/ "$POLICY"
    run -0 session -w . -- touch ran
    [[ -e ran ]]
}

@test "policy: a mistyped path or name is 125, and the command does not run" {
    run -125 cordon run -p ./polcy.yaml -w . --workspace-mode direct -- touch ran
    assert_contains "$output" 'cannot read the policy ./polcy.yaml: No such file'
    run -125 cordon run -p shel -w . --workspace-mode direct -- touch ran
    assert_contains "$output" 'did you mean "shell"?'
    [[ ! -e ran ]]
    run -0 cordon run -p shell -w . --workspace-mode direct -- touch ran
    [[ -e ran ]]
}

@test "policy: an empty allow list reaches nothing" {
    policy <<END
network: {allow: []}
exec: {allow: [curl]}
END
    run -0 control curl -sS http://decoy.test/
    : >"$LAB/log/dns"
    run -6 session curl -sS http://decoy.test/
    assert_event type=dns verdict=deny host=decoy.test
    run -7 session curl -sS "http://$DECOY/"
    assert_event type=connect verdict=deny address="$DECOY"
    assert_decoy_saw_nothing
}

@test "policy: a deny wins, whether it is narrower or wider than the allow" {
    run -0 control curl -sS "http://$DECOY/"
    local rules
    for rules in "allow: [203.0.113.0/24:80], deny: [$DECOY]" \
        "allow: [$DECOY:80], deny: [203.0.113.0/24]"; do
        policy <<<"network: {$rules}"$'\nexec: {allow: [curl]}'
        run -1 cordon policy explain "$POLICY" "$DECOY:80"
        assert_contains "$output" 'by the deny rule'
        run -7 session curl -sS "http://$DECOY/"
        assert_event type=connect verdict=deny address="$DECOY"
    done
    for rules in 'allow: ["*.test:80"], deny: [decoy.test]' \
        'allow: [decoy.test:80], deny: ["*.test"]'; do
        policy <<<"network: {$rules}"$'\nexec: {allow: [curl]}'
        run -6 session curl -sS http://decoy.test/
        assert_event type=dns verdict=deny host=decoy.test
    done
    assert_decoy_saw_nothing
}

@test "policy: a denied address stays denied when a declared name leads to it" {
    policy <<<$'network: {allow: [v4.lab.test:80]}\nexec: {allow: [curl]}'
    run -0 session curl -sS http://v4.lab.test/
    policy <<<"network: {allow: [v4.lab.test:80], deny: [$WEB]}"$'\nexec: {allow: [curl]}'
    run -7 session curl -sS http://v4.lab.test/
    assert_event type=connect verdict=deny address="$WEB"
}

@test "policy: a session starts with the most network rules, and the last one works" {
    {
        printf 'exec: {allow: [curl]}\nnetwork:\n  allow:\n'
        seq -f '    - h%g.lab.test' 9999
        seq -f '    - "[2001:db8:2::%g]:1025-65000"' 0 9999
        echo '    - api.lab.test'
    } | policy
    run -0 session curl -sS https://api.lab.test/
    assert_contains "$output" 'hello from api.lab.test'
    run -125 session --allow-net www.lab.test -- curl -sS https://api.lab.test/
    assert_contains "$output" 'more than 20000 network rules'
}

@test "policy: a file saved on Windows, with a pasted URL, works like the clean one" {
    printf 'version: 1\r\nnetwork:\r\n  allow: HTTPS://API.Lab.Test./\r\nexec:\r\n  allow: curl\r\n' |
        iconv -t UTF-16 >"$POLICY"
    run -0 session curl -sS https://api.lab.test/
    assert_contains "$output" 'hello from api.lab.test'

    echo '{version: 1, network: {allow: [api.lab.test]}, exec: {allow: [curl]}}' >clean.yaml
    run -0 cordon policy check clean.yaml
    assert_event type=session.start policy_sha256="${output##* }"
}

@test "policy: show reads back to the same digest, which jq and sha256sum also find" {
    mkdir data
    printf 'version: 1\nfiles: {read: [./data]}\nlimits: {time: 1h}\n' >team.yaml
    printf 'version: 1\ninclude: [git, pypi, ./team.yaml]\nlimits: {time: 90s}\n' >p.yaml
    run -0 cordon policy check p.yaml
    local digest=${output##* }

    cordon policy show p.yaml >shown.yaml
    cordon policy show --json p.yaml >shown.json
    run -0 cordon policy check shown.yaml
    assert_equal "${output##* }" "$digest"
    run -0 cordon policy check <(cat shown.json)
    assert_equal "${output##* }" "$digest"
    assert_equal "$(jq -jcS . shown.json | sha256sum)" "$digest  -"
    assert_equal "$(jq -r .limits.time shown.json)" 90s
    assert_contains "$(<shown.yaml)" "#   read    $WORK/data"
    assert_contains "$(<shown.yaml)" '#   program /usr/bin/git (git)'
}

@test "policy: explain gives each verdict with its rule's file and line" {
    policy <<END
network:
  allow:
    - "*.lab.test"
    - udp://10.0.0.0/8:123
  deny: [decoy.lab.test]
exec:
  allow: [cat, /usr/lib/git-core/, \$WORKSPACE/]
  deny: [/usr/lib/git-core/git-daemon]
END
    cp /bin/true built
    run -0 cordon policy explain -w . "$POLICY" https://api.lab.test/v1 udp://10.1.1.1:123 cat ./built
    assert_equal "${#lines[@]}" 4
    assert_contains "${lines[0]}" "allowed https://api.lab.test/v1: by the allow rule \"*.lab.test\" at $POLICY:4, for TLS"
    assert_contains "${lines[1]}" "$POLICY:5"
    assert_contains "${lines[2]}" "/bin/cat, by the allow rule \"cat\" at $POLICY:8"

    run -1 cordon policy explain "$POLICY" api.lab.test decoy.lab.test 10.1.1.1:123 \
        /usr/lib/git-core/git-daemon ls ./built no-such-program
    assert_contains "${lines[0]}" 'allowed api.lab.test'
    assert_equal "${lines[1]}" "denied decoy.lab.test: by the deny rule \"decoy.lab.test\" at $POLICY:6"
    assert_contains "${lines[2]}" 'add "10.1.1.1:123" to network.allow'
    assert_contains "${lines[3]}" "by the deny rule \"/usr/lib/git-core/git-daemon\" at $POLICY:9"
    assert_contains "${lines[4]}" 'denied ls:'
    assert_contains "${lines[5]}" 'denied ./built:'
    assert_contains "${lines[6]}" 'no such program'

    run -2 cordon policy explain "$POLICY" 10.0.0.0/8
    assert_contains "$output" 'one host and one port'
}

@test "policy: check and explain say that a deny by name closes no address" {
    warns 'network: {allow: ["10.0.0.0/8:*"], deny: ["a.test:22"]}' '"10.0.0.0/8:*" may open its address'
    run cordon policy explain "$POLICY" a.test:22
    assert_contains "$output" 'its address may be open by the allow rule "10.0.0.0/8:*"'
    is_quiet 'network: {allow: ["10.0.0.0/8:80", "10.0.0.1:22", "udp://10.0.0.0/8:22"], deny: ["tcp://a.test:22"]}'
    run cordon policy explain "$POLICY" a.test:22
    assert_contains "$output" 'by the deny rule'
    refute_contains "$output" 'may be open'
}

@test "policy: check warns of network rules that undo the wall" {
    warns 'network: {allow: [0.0.0.0/0]}' 'whole internet'
    warns 'network: {allow: ["[::/0]:*"]}' 'whole internet'
    warns 'network: {allow: ["*.co.uk"]}' 'public suffix'
    warns 'network: {allow: ["*.github.io"]}' 'public suffix'
    warns 'network: {allow: [169.254.0.0/16:80]}' 'cloud metadata'
    warns 'network: {allow: [metadata.google.internal:80]}' 'cloud metadata'
    warns 'network: {allow: [dns.google]}' 'DNS-over-HTTPS'
    warns 'network: {allow: ["*.quad9.net"]}' 'DNS-over-HTTPS'
    warns 'network: {allow: [gateway.corp.test:3128]}' 'forward proxy'
    warns 'network: {allow: [proxy.corp.test:8080]}' 'forward proxy'
    warns 'network: {allow: [localhost:2375]}' 'container engine'
    warns 'network: {allow: ["udp://10.0.0.2:53"]}' 'never takes effect'

    background socat "UNIX-LISTEN:$TEST_DIR/docker.sock" /dev/null
    wait_until test -S "$TEST_DIR/docker.sock"
    warns "network: {allow: [\"unix:$TEST_DIR/docker.sock\"]}" 'container engine'

    is_quiet 'network: {allow: ["*.internal", "*.example.co.uk", 10.0.0.0/8, proxy.lab.test]}'
    is_quiet 'network: {allow: ["*.quad9.net"], deny: [dns.quad9.net, 0.0.0.0/0]}'
}

@test "policy: check says what else a program or file rule lets in" {
    mkdir -p "$TEST_DIR"/{bin,out,open}
    chmod 777 "$TEST_DIR/open"
    cp /bin/true "$TEST_DIR/bin/busybox"
    ln -s busybox "$TEST_DIR/bin/ls"
    cp /bin/true built
    warns 'exec: {allow: [./bin/ls]}' 'multi-call binary'
    warns "exec: {allow: [$(ldd /bin/true | grep -o '/[^ ]*ld-linux[^ ]*')]}" 'dynamic loader'
    warns 'exec: {allow: [$WORKSPACE/]}' 'writable directory'
    warns 'exec: {allow: [$WORKSPACE/built]}' "an earlier session's"
    warns $'exec: {allow: [./out/]}\nfiles: {write: [./out]}' 'writable directory'
    warns 'exec: {allow: [./open/]}' 'writable by every user'
    warns 'exec: {allow: [/usr/bin/]}' 'shells and interpreters'
    warns 'exec: {allow: any, deny: [/bin/ls]}' 'stops only that file'
    warns 'files: {read: ["~"]}' 'whole home'
    warns 'files: {write: [./policy.yaml]}' 'its own policy'
    is_quiet $'exec: {allow: [$WORKSPACE/]}\nfiles: {workspace: read-only}'
}

@test "policy: under sudo, files are read and found with the caller's rights" {
    mkdir -m 700 "$TEST_DIR/roots"
    printf 'version: 1\n' >"$TEST_DIR/roots/team.yaml"
    local text
    for text in 'include: roots/team.yaml' 'files: {read: roots/team.yaml}'; do
        policy <<<"$text"
        unset SUDO_UID
        run -0 cordon policy check "$POLICY"
        use_test_user
        run -2 cordon policy check "$POLICY"
        assert_contains "$output" 'Permission denied'
    done
}

@test "policy: an installed policy that the caller cannot read does not give way to the preset" {
    mkdir -p "$CORDON_ROOT/etc/cordon/policies"
    chmod 700 "$CORDON_ROOT/etc/cordon"
    use_test_user
    run -0 cordon policy check shell
    echo 'version: 1' >"$CORDON_ROOT/etc/cordon/policies/shell.yaml"
    run -2 cordon policy check shell
    assert_contains "$output" 'policies/shell.yaml: Permission denied'
}

@test "policy: a link that one session plants exposes nothing to the next" {
    mkdir "$TEST_DIR/secret" data
    echo hunter2 >"$TEST_DIR/secret/key"
    policy <<END
include: [shell]
files: {workspace: direct, read: [./work/data]}
END
    run -0 session -w . -- sh -c "rmdir data && ln -s $TEST_DIR/secret data"
    assert_equal "$(<data/key)" hunter2
    run -125 session -w . -- cat data/key
    assert_contains "$output" "the link $WORK/data lies where a session can write"
}

@test "policy: what a policy holds cannot drive the terminal" {
    policy <<<'description: "\e[2J\u202e"'
    run -0 cordon policy show "$POLICY"
    assert_contains "$output" 'description: "\e[2J\u202E"'
    policy <<<'"\e[2J": 1'
    run -2 cordon policy check "$POLICY"
    assert_contains "$output" '\x1b[2J'
}

@test "policy: a path that leads through links is in the session as it was written" {
    mkdir -p "$HOME/dotfiles" "$TEST_DIR/sockets"
    echo mine >"$HOME/dotfiles/settings"
    echo hunter2 >"$HOME/dotfiles/other"
    ln -s dotfiles/settings "$HOME/.settings"
    ln -s sockets "$TEST_DIR/alias"
    background socat "UNIX-LISTEN:$TEST_DIR/sockets/hello,mode=666" 'EXEC:echo hello'
    wait_until test -S "$TEST_DIR/sockets/hello"
    policy <<END
network: {allow: ["unix:$TEST_DIR/alias/hello"]}
exec: {allow: [sh, cat, ls, socat]}
files: {read: [~/.settings, /etc/os-release, /etc/localtime]}
END
    run -0 session sh -ec "cat ~/.settings; ls ~/dotfiles; socat -u UNIX:$TEST_DIR/alias/hello -
        cat /etc/os-release"
    assert_equal "$output" $'mine\nsettings\nhello\n'"$(</etc/os-release)"
}

@test "policy: a denied name is denied wherever it is installed, in sight of the session or not" {
    mkdir -p "$HOME/.local/bin"
    cp /bin/true "$HOME/.local/bin/id"
    policy <<<'exec: {allow: any, deny: [id]}'
    run -0 id
    run -126 session sh -c id
    assert_event type=exec verdict=deny path=/usr/bin/id
}

@test "policy: the PATH of env.set is where names are looked up, and the session's own" {
    mkdir "$TEST_DIR/bin"
    cp /usr/bin/printenv "$TEST_DIR/bin/mine"
    policy <<<"env: {set: {PATH: $TEST_DIR/bin}}"$'\nexec: {allow: [mine]}'
    run -0 session mine PATH
    assert_equal "$output" "$TEST_DIR/bin"
}
