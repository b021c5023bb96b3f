#!/usr/bin/env bats
# Each preset with its real tools, and the destinations against the lab's stand-ins.
# shellcheck disable=SC2016

load helpers

# shellcheck disable=SC2034
BATS_TEST_TIMEOUT=300

# uses PRESET...
uses() {
    local IFS=,
    policy <<<"include: [$*]"
}

# works COMMAND...: in the workspace, with no denial.
works() {
    run -0 session -w . -- "$@"
    refute_event verdict=deny
}

# Copies the system's Python to PREFIX, as an installer would lay it out.
install_python() {
    local real version
    real=$(realpath /usr/bin/python3)
    version=${real##*/}
    mkdir -p "$1"/{bin,lib}
    cp "$real" "$1/bin/"
    ln -s "$version" "$1/bin/python3"
    cp -a "/usr/lib/$version" "$1/lib/"
}

# The same for Node, with a package whose command is `greet`.
install_node() {
    mkdir -p "$1"/{bin,lib/node_modules/greet}
    cp /usr/bin/node "$1/bin/"
    echo 'module.exports = "hello from"' >"$1/lib/node_modules/greet/words.js"
    printf '#!/usr/bin/env node\nconsole.log(require("./words"), process.execPath)\n' \
        >"$1/lib/node_modules/greet/cli.js"
    chmod +x "$1/lib/node_modules/greet/cli.js"
    ln -s ../lib/node_modules/greet/cli.js "$1/bin/greet"
}

install_pyenv() {
    PYENV=$HOME/.pyenv
    install_python "$PYENV/versions/3.99.1"
    mkdir -p "$PYENV"/{shims,versions/3.98.0/bin}
    printf '#!/bin/sh\necho the shim ran; exit 1\n' >"$PYENV/shims/python3"
    chmod +x "$PYENV/shims/python3"
    echo 3.99 >"$PYENV/version"
    echo hunter2 >"$HOME/.netrc"
}

@test "presets: shell runs a pipeline, and nothing else" {
    uses shell
    works bash -ec 'mkdir a; seq 3 | sed s/^/n/ | tee a/b | awk "END {print}"; tar czf a.tgz a
        rm -r a; tar xf a.tgz; find a -type f | xargs grep -c n; less a/b | wc -l'
    assert_equal "${lines[*]:0:3}" 'n3 3 3'
    run -0 control curl --version
    run -126 session sh -c 'curl --version'
    assert_event type=exec verdict=deny
}

@test "presets: shell has the editor, if that is installed" {
    command -v vim >/dev/null || skip 'vim is not installed'
    uses shell
    echo old >file
    works sh -ec 'vim -es -c s/old/new/ -c wq file; cat file'
    assert_equal "${lines[0]}" new
}

@test "presets: git commits, stashes and merges" {
    uses git
    export GIT_{AUTHOR,COMMITTER}_NAME=tester GIT_{AUTHOR,COMMITTER}_EMAIL=tester@lab.test
    works sh -ec 'git init -qb main; echo 1 >a; git add a; git commit -qm first
        git switch -qc side; echo 2 >b; git add b; git stash -q; git stash pop -q
        git commit -qm second; git switch -q main; git merge -q --no-ff -m third side
        git submodule status; git gc -q; git log --format="%s by %an" -1'
    assert_equal "${lines[0]}" 'third by tester'
}

@test "presets: c-build compiles with gcc and clang, and runs the result only if told to" {
    uses c-build
    printf '#include <stdio.h>\nint main(void) { return puts("built") < 0; }\n' >hello.c
    works sh -ec 'make -s hello; clang -O2 -c hello.c; ar rcs libhello.a hello.o
        clang -o again libhello.a; strip again; pkg-config --version'
    run -126 session -w . -- sh -ec 'make -s hello; ./hello'
    assert_event type=exec verdict=deny
    run -0 session -q -w . --allow-exec '$WORKSPACE/' -- sh -ec 'make -s hello; ./hello'
    assert_equal "${lines[0]}" built
}

@test "presets: python runs the system's, and pypi installs with it" {
    lab_start pypi
    uses python pypi
    run -0 session -w . -- pip install --disable-pip-version-check --target lib hello-lab
    assert_contains "$output" 'Successfully installed hello-lab-1.0'
    # Where Rust is installed, pip asks it for its version, and does without.
    assert_equal "$(record -c 'select(.verdict == "deny" and .path != "/usr/bin/rustc")')" ""
}

@test "presets: python finds pyenv's version behind its shim, and exposes only that" {
    install_pyenv
    uses python
    PATH=$PYENV/shims:$PATH works python3 -c 'import os, ssl, sys
print(sys.prefix, *(os.listdir(d) for d in sys.argv[1:]), os.path.exists(sys.argv[1] + "/../.netrc"))' \
        "$PYENV" "$PYENV/versions"
    assert_equal "$output" "$PYENV/versions/3.99.1 ['versions'] ['3.99.1'] False"
}

@test "presets: python runs a virtual environment, linked or copied, inside the workspace or out" {
    install_pyenv
    uses python
    local venv how
    for venv in "$HOME/venv" "$WORK/.venv"; do
        for how in --symlinks --copies; do
            "$PYENV/versions/3.99.1/bin/python3" -m venv --clear --without-pip "$how" "$venv"
            echo 'WHERE = "venv"' >"$(echo "$venv"/lib/python3*/site-packages)/mine.py"
            PATH=$venv/bin:$PATH works python3 -Bc 'import mine, sys; print(mine.WHERE, sys.base_prefix)'
            assert_equal "$output" "venv $PYENV/versions/3.99.1"
        done
    done
}

@test "presets: node runs the system's, and npm installs with it" {
    lab_start npm
    uses node npm
    echo '{"scripts": {"test": "node -p \"require(process.argv[1])\" hello-lab"}}' >package.json
    run -0 session -w . --env NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt -- \
        sh -c 'npm install --no-audit --no-update-notifier hello-lab && npm test'
    assert_contains "$output" 'hello from npm'
    refute_event verdict=deny
}

@test "presets: node finds nvm's version, and its commands although sudo reset PATH" {
    use_test_user
    local version=$USER_HOME/.nvm/versions/node/v99.0.0
    install_node "$version"
    echo hunter2 >"$USER_HOME/.npmrc"
    uses node
    PATH=$version/bin:$PATH works node -p 'process.execPath + " " + fs.existsSync(process.argv[1])' \
        "$USER_HOME/.npmrc"
    assert_equal "$output" "$version/bin/node false"
    run -0 session --allow-exec greet -- greet
    assert_contains "$output" 'hello from /'
}

@test "presets: a tool under /opt brings its own directory and no other" {
    install_node "$TEST_DIR/opt/node-99"
    ln -s node-99 "$TEST_DIR/opt/node"
    mkdir -p "$TEST_DIR/opt"/{other,vendor/bin,vendor/share}
    echo 'from vendor' >"$TEST_DIR/opt/vendor/share/words"
    printf '#!/bin/sh\ncat /opt/vendor/share/words\n' >"$TEST_DIR/opt/vendor/bin/vendor"
    chmod +x "$TEST_DIR/opt/vendor/bin/vendor"
    uses shell node
    session_command --allow-exec greet --allow-exec vendor -- sh -c 'greet; vendor; ls /opt'
    PATH=/opt/node/bin:$PATH run -0 unshare --mount sh -c 'mount --bind "$0" /opt && exec "$@"' \
        "$TEST_DIR/opt" "${SESSION_COMMAND[@]}"
    assert_equal "${lines[*]}" 'hello from /opt/node-99/bin/node from vendor node node-99 vendor'
}

@test "presets: github clones over HTTPS and SSH, and opens no other server" {
    lab_start git ssh
    uses git github
    works sh -ec 'git clone -q https://github.com/acme/hello.git; cat hello/README'
    assert_equal "${lines[0]}" 'hello from git'

    cp "$LAB"/ssh/{key,known_hosts} .
    works git -c "core.sshCommand=ssh -i key -o UserKnownHostsFile=known_hosts" \
        ls-remote "tester@github.com:$LAB/git/acme/hello.git"
    assert_contains "$output" refs/heads/main

    run -0 control git ls-remote https://decoy.test/acme/hello.git
    run -128 session git ls-remote https://decoy.test/acme/hello.git
    assert_event type=dns verdict=deny host=decoy.test
    assert_decoy_saw_nothing
}
