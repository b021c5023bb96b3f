#!/usr/bin/env bats
# cordon learn: what it writes must repeat the task, and allow little else.
# shellcheck disable=SC2016

load helpers

learn() {
    "$CORDON" learn --engine "$ENGINE" -o "$POLICY" "$@"
}

# rules FILTER: a list of the learned policy, includes expanded, on one line.
rules() {
    "$CORDON" policy show --json "$POLICY" | jq -r "$1 // [] | map(.to? // .) | sort | join(\" \")"
}

@test "learn: a clone, an install and a test run repeat with no denial, and need each destination" {
    lab_start git pypi
    echo 'import hello_lab' >test_it.py
    local task='git clone -q https://github.com/acme/hello.git
        pip install -q --retries 0 --disable-pip-version-check --target lib hello-lab
        PYTHONPATH=lib python3 test_it.py; echo passed' name
    run -0 learn -q -w . -- sh -ec "$task"
    assert_contains "$output" 'AUDIT MODE'
    cat "$POLICY" # shown if the test fails
    [[ ! -e hello ]]
    assert_equal "$(rules .network.allow)" 'files.pythonhosted.org github.com pypi.org'
    grep -E '^  - "pypi" +# [0-9]+ times by python' "$POLICY"
    grep -E '^    - "github.com" +# [0-9]+ times? by git-remote-http' "$POLICY"

    run -0 session -w . -- sh -ec "$task"
    assert_contains "$output" passed
    refute_event verdict=deny

    "$CORDON" policy show --json "$POLICY" >"$TEST_DIR/whole.json"
    for name in $(rules .network.allow); do
        jq --arg name "$name" '.network.allow |= map(select((.to? // .) != $name)) | .exec = "any"' "$TEST_DIR/whole.json" >"$POLICY"
        run ! session -w . -- sh -ec "$task"
        assert_event verdict=deny host="$name"
    done
}

@test "learn: keeps ports and protocols, and leaves out a mere lookup" {
    local task="echo a >/dev/tcp/echo.lab.test/7001; echo b >/dev/udp/echo.lab.test/7002
        echo c >/dev/tcp/$PRIVATE/7003"
    run -0 learn -- bash -ec "$task; getent hosts pypi.org"
    assert_equal "$(rules .network.allow)" "$PRIVATE:7003 echo.lab.test:7001 udp://echo.lab.test:7002"
    assert_equal "$(rules .exec.allow)" 'bash getent'
    grep '^#   pypi.org: .*never connected to' "$POLICY"
    run -0 session bash -ec "$task"
    refute_event verdict=deny
}

@test "learn: covers scripts, their interpreters, and what the task builds" {
    printf '#!/usr/bin/perl\nprint "old\\n"\n' >old
    chmod +x old
    run -0 learn -w . -- sh -c ./old
    assert_equal "$(rules .exec.allow)" '$WORKSPACE/old perl sh'

    local task='printf "#!/usr/bin/perl\nprint 42" >new; chmod +x new; ./new; cp /bin/true t; ./t'
    run -0 learn --force -w . -- sh -ec "$task"
    assert_equal "$(rules .exec.allow)" '$WORKSPACE/ chmod cp perl sh'
    run -0 session -w . -- sh -ec "$task"
    refute_event verdict=deny
}

@test "learn: -p is included and not repeated, a flag's rule is kept, and a failure is said" {
    echo '{version: 1, exec: {allow: [sh], deny: [id]}}' >"$TEST_DIR/base.yaml"
    run -3 learn -p "$TEST_DIR/base.yaml" --allow-exec uname -- sh -c 'uname; id; exit 3'
    assert_contains "$output" 'FAILED with status 3'
    assert_equal "$(grep -o '^ *- "[^"]*"' "$POLICY" | xargs)" '- ./base.yaml - uname'
    grep '^#   /usr/bin/id: .*a deny rule' "$POLICY"
}

@test "learn: a task's own status 125 or 127 still gives a policy, and a missing task gives none" {
    run -127 learn -- no-such-task
    [[ ! -e $POLICY ]]
    local code
    for code in 125 127; do
        run "-$code" learn -- sh -c "uname; exit $code"
        assert_contains "$(rules .exec.allow)" uname
        rm "$POLICY"
    done
}

@test "learn: the file is checked before the task runs, and is written as the caller" {
    echo mine >"$POLICY"
    run -125 learn -- echo ran
    assert_contains "$output" 'give --force'
    ln -s "$POLICY" link
    run -125 "$CORDON" learn --force -o link -- echo ran
    assert_contains "$output" 'not a regular file'
    use_test_user
    run -125 learn --force -- echo ran
    assert_contains "$output" 'Permission denied'
    assert_equal "$(<"$POLICY")" mine
    run ! find_session

    run -0 "$CORDON" learn -o own.yaml -- true
    assert_equal "$(stat -c %u own.yaml)" "$TEST_UID"

    run -125 "$CORDON" learn -o late.yaml -w . --workspace-mode direct -- ln -s own.yaml late.yaml
    assert_contains "$output" 'File exists'
    assert_contains "$output" '- "ln"'
}

@test "learn: require_signed refuses it" {
    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo '{version: 1, require_signed: true}' >"$CORDON_ROOT/etc/cordon/config.yaml"
    run -125 learn -- true
    assert_contains "$output" require_signed
    [[ ! -e $POLICY ]]
}

@test "learn: --from proposes what a session was denied, and no name widens a rule" {
    run session --name first -- bash -c 'id; : >/dev/tcp/api.lab.test/443; : >"/dev/tcp/*.lab.test/443"'
    run -0 "$CORDON" learn --from first -o "$POLICY"
    assert_equal "$(rules .network.allow)" api.lab.test
    assert_equal "$(rules .exec.allow)" id
    run -2 "$CORDON" learn --from nobody
}

@test "learn: --from a container has inbound ports, no guesses, lost events, and odd names as text" {
    local kept=$CORDON_ROOT/var/lib/cordon/sessions/0123456789ab
    mkdir -p "$kept"
    cp /bin/true 'a" # b'
    jq -ac '{v: 1, session: "0123456789ab", verdict: "deny", reason: "undeclared"} + .' <<'END' |
{"type": "session.start", "cgroup": "/app"}
{"type": "connect", "reason": "inbound", "protocol": "tcp", "address": "10.0.0.1", "port": 8080, "count": 7}
{"type": "dns", "host": "api.lab.test.svc.cluster.local"}
{"type": "dns", "host": "api.lab.test"}
{"type": "dns", "host": "*.test"}
{"type": "dns", "host": "10.0.0.0/8"}
{"type": "connect", "reason": "tls-name", "protocol": "tcp", "host": "*.test", "address": "10.0.0.1", "port": 443}
{"type": "exec", "path": "/app/a\" # b", "program": "/x\nmode: audit\u2028mode: audit\u001b"}
{"type": "exec", "path": "/usr/bin/ "}
{"type": "exec", "path": "/usr/bin/"}
{"type": "lost", "count": 5}
END
        sed "s|/app/|$WORK/|" >"$kept/record.jsonl"
    run -0 --separate-stderr "$CORDON" learn --from 0123456789ab
    assert_contains "${stderr-}" '5 events were lost'
    refute_contains "$output" $'\e'
    echo "$output" >"$POLICY"
    grep -E '^    - 8080 +# 7 times' "$POLICY"
    assert_equal "$(rules .network.allow)" api.lab.test
    assert_equal "$(rules .exec.allow)" "$WORK"'/a" # b'
    assert_equal "$("$CORDON" policy show --json "$POLICY" | jq .mode)" null
}

@test "learn: a task that is ended by an interrupt still gives its policy" {
    background "$CORDON" learn --engine "$ENGINE" -o "$POLICY" -- sleep 30
    local pid=$! code=0
    wait_until has_event type=exec
    kill -INT "$pid"
    wait "$pid" || code=$?
    assert_equal "$code" 130
    assert_equal "$(rules .exec.allow)" sleep
}

@test "learn: covers what the task builds in /tmp or its home, also where the host has that path" {
    mkdir "$HOME/cache"
    cp /bin/false "$HOME/cache/t"
    local task='mkdir ~/cache; cp /bin/true ~/cache/t; ~/cache/t'
    run -0 learn -- sh -ec "$task"
    assert_equal "$(rules .exec.allow)" '$SESSION/ cp mkdir sh'
    run -0 session sh -ec "$task"

    task='cd /tmp; printf "#!/usr/bin/perl\nprint 42" >s; chmod +x s; ./s; rm s'
    run -0 learn --force -- sh -ec "$task"
    assert_equal "$(rules .exec.allow)" '$SESSION/ chmod perl rm sh'
    run -0 session sh -ec "$task"
    refute_event verdict=deny
}

@test "learn: covers a library that the task loads from its workspace" {
    cp /usr/lib/*/libz.so.1 libz.so
    local task=(/usr/bin/python3 -c 'import ctypes; ctypes.CDLL("./libz.so")')
    run -0 learn -w . -- "${task[@]}"
    assert_contains "$(rules .exec.allow)" '$WORKSPACE/'
    run -0 session -w . -- "${task[@]}"
}

@test "learn: a toolchain in the home is declared whole, and only if it was used" {
    use_test_user
    local bin=$USER_HOME/.cargo/bin version=$USER_HOME/.rustup/toolchains/stable
    mkdir -p "$bin" "$version/bin" out
    printf '#!/bin/sh\nexec ~/.rustup/toolchains/stable/bin/lab-cargo "$@"\n' >"$bin/lab-cargo"
    chmod +x "$bin/lab-cargo"
    cp /bin/cat "$version/bin/lab-cargo"
    echo library >"$version/data"
    chown "$TEST_UID" out
    POLICY=$WORK/out/learned.yaml
    run -0 learn -- sh -c "lab-cargo $version/data"
    assert_equal "$(rules .exec.allow)" '$TOOLCHAINS/ sh'
    run -0 session sh -c "lab-cargo $version/data"
    assert_equal "$output" library
    run -0 learn --force -- sh -c :
    assert_equal "$(rules .exec.allow)" sh
}
