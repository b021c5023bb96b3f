#!/usr/bin/env bats
# The dev preset finds the caller's toolchains, in their managers' layouts, and shows no token.
# bats file_tags=member
# shellcheck disable=SC2016

load helpers

setup() {
    common_setup
    use_test_user
    export HOME=$USER_HOME
    caller_is_member && unset SUDO_UID SUDO_GID SUDO_USER
    true
}

# tool PATH...: each, below the home, prints its own path there.
tool() {
    local path
    for path; do
        mkdir -p "$HOME/${path%/*}"
        printf '#!/bin/sh\necho %s\n' "$path" >"$HOME/$path"
        chmod +x "$HOME/$path"
    done
}

# token PATH...
token() {
    local path
    for path; do
        mkdir -p "$(dirname "$HOME/$path")"
        echo hunter2 >"$HOME/$path"
    done
}

dev() {
    chown -R "$TEST_UID:$TEST_UID" "$HOME" "$WORK"
    cordon run -q --engine "$ENGINE" -p dev -w . "$@"
}

install_all() {
    tool .cargo/bin/lab-cargo .rustup/toolchains/stable/bin/lab-rustc go/bin/lab-gopls \
        .nvm/versions/node/v{18.1.0,20.2.0}/bin/lab-node .pyenv/versions/3.{98,99}.0/bin/lab-python \
        .sdkman/candidates/maven/3.9/bin/lab-mvn .asdf/installs/golang/1.{9,10}/go/bin/lab-go \
        .local/share/mise/installs/ruby/3.{2,3}.1/bin/lab-ruby .local/bin/uv \
        .local/share/uv/python/cpython-3.13/bin/lab-uv-python miniforge3/{,envs/ml/}bin/lab-conda
    ln -s 3.9 "$HOME/.sdkman/candidates/maven/current"
    mkdir -p "$HOME"/miniforge3/{,envs/ml/}conda-meta "$HOME"/.nvm/alias "$HOME/.pyenv/shims"
    echo 18 >"$HOME/.nvm/alias/default"
    echo 3.98 >"$HOME/.pyenv/version"
    echo 'default_toolchain = "stable"' >"$HOME/.rustup/settings.toml"
}

@test "dev: each manager's chosen version runs, though PATH does not have it, as under sudo" {
    install_all
    printf '[env]\nruby = "3.3"\n[tools]\nruby = "3.2" # pinned\n' >mise.toml
    run -0 dev -- sh -ec 'for t in cargo gopls node python mvn go ruby conda; do lab-$t; done; uv
        ~/.rustup/toolchains/stable/bin/lab-rustc; ~/.local/share/uv/python/*/bin/lab-uv-python
        cat ~/.rustup/settings.toml; mkdir ~/.cargo/registry ~/go/pkg ~/.rustup/tmp'
    assert_equal "$output" '.cargo/bin/lab-cargo
go/bin/lab-gopls
.nvm/versions/node/v18.1.0/bin/lab-node
.pyenv/versions/3.98.0/bin/lab-python
.sdkman/candidates/maven/3.9/bin/lab-mvn
.asdf/installs/golang/1.10/go/bin/lab-go
.local/share/mise/installs/ruby/3.2.1/bin/lab-ruby
miniforge3/bin/lab-conda
.local/bin/uv
.rustup/toolchains/stable/bin/lab-rustc
.local/share/uv/python/cpython-3.13/bin/lab-uv-python
default_toolchain = "stable"'
    refute_event verdict=deny
}

@test "dev: no token beside a toolchain or within one can be read" {
    install_all
    token .cargo/{credentials.toml,config.toml} .npmrc .netrc .pypirc .m2/settings.xml \
        .nvm/.npmrc .nvm/versions/node/v{18.1.0,20.2.0}/etc/npmrc .pyenv/versions/3.99.0/pip.conf \
        .sdkman/etc/config .sdkman/candidates/maven/3.9/conf/settings.xml .config/mise/config.toml \
        .local/share/uv/credentials/credentials.toml .local/bin/deploy go/pkg/mod/private/a.go \
        .local/share/mise/installs/maven/3.9/apache-maven/conf/settings.xml \
        .pyenv/versions/3.99.0/envs/web/bin/activate{,.fish,.csh} .nvm/versions/node/v20.2.0/lib/node_modules/npm/npmrc \
        miniforge3/{.condarc,pkgs/urls.txt} miniforge3/envs/ml/{conda-meta/state,etc/conda/activate.d/a.sh}
    run -0 grep -rl hunter2 "$HOME"
    assert_equal "${#lines[@]}" 25
    run -0 dev -- sh -c 'lab-node; grep -rsl hunter2 ~; true'
    assert_equal "$output" .nvm/versions/node/v18.1.0/bin/lab-node
    echo '{version: 1, files: {read: [~/miniforge3/.condarc]}}' >"$POLICY"
    run -0 dev -p "$POLICY" -- sh -c 'grep -rsl hunter2 ~; true'
    assert_equal "$output" "$HOME/miniforge3/.condarc"
}

@test "dev: the caller's PATH keeps its order, and shims give way to what they would start" {
    install_all
    tool .asdf/shims/lab-go sdk/go1.99/bin/lab-sdk bin/lab-private
    mkdir -p "$HOME/sdk/go1.99/pkg/tool" .venv/bin
    echo 'golang 1.9' >.tool-versions
    cp "$HOME/.local/bin/uv" .venv/bin/lab-python
    PATH=$WORK/.venv/bin:$HOME/miniforge3/envs/ml/bin:$HOME/.asdf/shims:$HOME/sdk/go1.99/bin:$HOME/bin:$PATH \
        run -0 dev -- sh -c 'lab-python; lab-conda; lab-go; lab-sdk; test ! -e ~/bin/lab-private'
    assert_equal "${lines[*]}" '.local/bin/uv miniforge3/envs/ml/bin/lab-conda .asdf/installs/golang/1.9/go/bin/lab-go sdk/go1.99/bin/lab-sdk'
}

@test "dev: an active virtual environment is shown, unless it is a project's own directory" {
    mkdir -p "$HOME"/{env,project}/bin "$HOME/project/.git"
    touch "$HOME"/{env,project}/pyvenv.cfg
    PATH=$HOME/env/bin:$HOME/project/bin:$PATH run -0 dev -- sh -c 'cd && echo */pyvenv.cfg'
    assert_equal "$output" env/pyvenv.cfg
}

@test "dev: beside another preset it adds no mount in /usr, and no stray directory to PATH" {
    run -0 dev -p git -- sh -c 'echo "$PATH"; cut -d" " -f5 /proc/self/mountinfo | grep ^/usr'
    [[ :${lines[0]} != *:/lib* ]]
    assert_equal "${lines[*]:1}" "$(findmnt -rno TARGET | grep ^/usr/ | cat <(echo /usr) - | xargs)"
}

@test "dev: a rustup outside the home has its variable, and what it would otherwise make" {
    local root
    root=$(mktemp -d /run/rustup.XXXXXX)
    mkdir "$root/toolchains" && touch "$root/settings.toml" && chmod 755 "$root"
    RUSTUP_HOME=$root run -0 dev -- sh -c 'cd "$RUSTUP_HOME" && echo *'
    assert_equal "$output" 'settings.toml toolchains update-hashes'
}

@test "rustup's cargo, declared alone, brings its toolchains and not its token" {
    install_all
    token .cargo/credentials.toml
    cp /usr/bin/env "$HOME/.cargo/bin/rustup"
    ln -s rustup "$HOME/.cargo/bin/cargo-lab"
    chown -R "$TEST_UID" "$HOME"
    run -0 cordon run -q -p shell --allow-exec cargo-lab -- sh -c \
        'cargo-lab ~/.rustup/toolchains/stable/bin/lab-rustc; cat ~/.rustup/settings.toml; ls ~/.cargo'
    assert_equal "${lines[*]}" '.rustup/toolchains/stable/bin/lab-rustc default_toolchain = "stable" bin'
}

@test "dev: under sudo a toolchain comes before the system's program, as in a login shell" {
    only_as_root 'a member keeps its PATH'
    tool .nvm/versions/node/v20.2.0/bin/node
    run -0 dev -- node
    assert_equal "$output" .nvm/versions/node/v20.2.0/bin/node
}

@test "dev: a variable or a link in the workspace cannot show another directory" {
    token secrets/bin/key secrets/key bin/deploy
    mkdir "$HOME/secrets/conda-meta"
    ln -s "$HOME/secrets" planted
    PATH=$WORK/planted/bin:$PATH GOROOT=$HOME GOPATH=$HOME JAVA_HOME=$HOME/secrets/bin \
        run -0 dev -- sh -c 'grep -rsl hunter2 ~ planted/; echo "$GOROOT$JAVA_HOME"'
    assert_equal "$output" ''
}

@test "dev: it opens no network, and the narrow presets get no toolchain" {
    install_all
    run -0 control curl -sS "http://$DECOY/"
    run -7 dev -- curl -sS "http://$DECOY/"
    assert_decoy_saw_nothing
    assert_event type=connect verdict=deny address="$DECOY"
    run -0 cordon run -q -p git -p python -p node -p c-build -- sh -c 'ls -A ~'
    refute_contains "$output" .cargo
}

@test "dev: a ceiling that includes it covers the usual places, and no other" {
    caller_is_member || skip 'the ceiling binds members'
    install_all
    tool elsewhere/bin/lab-cargo
    mkdir -p "$CORDON_ROOT/etc/cordon"
    echo '{version: 1, include: [dev]}' >"$CORDON_ROOT/etc/cordon/ceiling.yaml"
    echo "{version: 1, users: {ceiling: $CORDON_ROOT/etc/cordon/ceiling.yaml}}" >"$CORDON_ROOT/etc/cordon/config.yaml"
    run -0 dev -- lab-cargo
    assert_equal "$output" .cargo/bin/lab-cargo
    CARGO_HOME=$HOME/elsewhere run -125 dev -- lab-cargo
    assert_contains "$output" "exec: shows $HOME/elsewhere/bin"
}
