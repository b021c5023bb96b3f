#!/usr/bin/env bats
# What `make install` and `make deb` give. Nothing here changes the machine: package.bats installs
# the package, in a guest.
# shellcheck disable=SC2016,SC2154

load helpers
load install

# One test compiles all of cordon.
export BATS_TEST_TIMEOUT=600

# make_built GOAL...: on what is built already.
make_built() {
    make -s --no-print-directory -C "$REPO" --assume-old all "$@"
}

@test "make install honours PREFIX and DESTDIR, and make uninstall takes all of it away" {
    make_built install PREFIX=/opt/walls DESTDIR="$WORK/stage"
    [[ ! -e /opt/walls ]]
    assert_equal "$(ls stage) $(ls stage/opt)" 'opt walls'
    assert_equal "$(grep -rlF "$WORK" stage)" ''
    assert_equal "$(find stage -perm /6022 ! -type l)" ''
    cd stage/opt/walls
    grep -q '^ExecStart=/opt/walls/bin/cordon serve' lib/systemd/system/cordon.service
    grep -q /opt/walls/bin/cordon share/cordon/hooks/cordon.json
    grep -q /opt/walls/libexec share/bash-completion/completions/cordon share/zsh/site-functions/_cordon
    cd "$WORK"

    does_main_job "$WORK/stage/opt/walls/bin/cordon"

    make_built uninstall PREFIX=/opt/walls DESTDIR="$WORK/stage"
    assert_equal "$(find stage ! -type d)" ''
}

@test "over an installation by copying, no old helper stays, and no old hook is left to fail open" {
    mkdir -p usr/local/bin etc/cordon/hooks
    cp "$REPO"/build/cordon{,-broker,-issuer,-probe,-sink} usr/local/bin
    echo '{"hook": {"path": "/usr/local/bin/cordon"}}' >etc/cordon/hooks/cordon.json
    make_built install DESTDIR="$WORK"
    assert_equal "$(ls usr/local/bin)" $'cordon\ncordon-runtime'

    run ! make_built uninstall DESTDIR="$WORK"
    assert_contains "$output" 'without walls'
    cp usr/local/share/cordon/hooks/cordon.json etc/cordon/hooks
    make_built uninstall DESTDIR="$WORK"
    [[ ! -e usr/local/bin/cordon ]]
}

@test "a PREFIX that a unit could not name is refused" {
    run ! make_built install PREFIX='/opt/two words' DESTDIR="$WORK/stage"
    assert_contains "$output" 'give an absolute path'
    [[ ! -e stage ]]
}

# bats test_tags=slow
@test "from a clone, cordon builds, installs and runs with the clone gone" {
    [[ -e $REPO/.git ]] || skip "this tree is not a git repository"
    git config --global safe.directory '*'
    git clone -q --depth 1 "file://$REPO" clone
    # Without optimising, which would take three times as long.
    make -s -j2 -C clone install PREFIX="$WORK/prefix" CFLAGS=
    rm -r clone
    does_main_job "$WORK/prefix/bin/cordon"
}

@test "the package holds each part, and depends on no compiler" {
    need_package
    local files part
    files=$(dpkg-deb --contents "$DEB" | awk '{ print $6 }')
    for part in usr/bin/cordon{,-runtime} usr/libexec/cordon/cordon-{broker,init,issuer,monitor,probe,proxy,resolver,sink} \
        usr/share/cordon/policies/shell.yaml etc/cordon/hooks/cordon.json \
        usr/share/man/man{1/cordon{,-run,-policy-sign}.1,5/cordon-{policy,config}.5}.gz \
        usr/share/bash-completion/completions/cordon usr/share/zsh/vendor-completions/_cordon \
        lib/systemd/system/cordon{.socket,.service,-attach.service,-recover.timer,-review@.timer} \
        usr/lib/sysctl.d/30-cordon.conf usr/lib/sysusers.d/cordon.conf; do
        grep -qxF "./$part" <<<"$files" || fail "the package lacks $part"
    done

    run -0 dpkg-deb --field "$DEB" Depends
    assert_contains "$output" libbpf1 # which no program links
    assert_contains "$output" libgit2-
    assert_equal "$(tr , '\n' <<<"$output" | grep -vE '^ ?(lib|zlib|systemd)' || true)" ''
    assert_equal "$(grep -oE 'lib(clang|llvm)|-dev' <<<"$output" || true)" ''
}

# bats test_tags=slow
@test "lintian has no error or warning" {
    need_package
    cp "$DEB" cordon.deb
    use_test_user
    as_user lintian --fail-on error,warning cordon.deb
}

@test "every executable of the package is hardened" {
    need_package
    local program facts count=0
    dpkg-deb --extract "$DEB" .
    for program in usr/bin/cordon usr/libexec/cordon/cordon-*; do
        facts=$(readelf --wide --program-headers --dynamic --dyn-syms "$program")
        grep -q 'FLAGS_1.* NOW PIE' <<<"$facts" || fail "$program is not bound at once, or not PIE"
        grep -q GNU_RELRO <<<"$facts" || fail "$program has no RELRO"
        grep -q 'GNU_STACK.* RW  ' <<<"$facts" || fail "$program has an executable stack"
        grep -q __stack_chk_fail <<<"$facts" || fail "$program has no stack protector"
        grep -q 'printf_chk' <<<"$facts" || fail "$program is not fortified"
        count=$((count + 1))
    done
    assert_equal "$count" $((1 + $(compgen -G "$REPO/user/*/program" | wc -l)))
}

@test "each verb has a manual page, with its example" {
    need_package
    local verb
    dpkg-deb --extract "$DEB" .
    for verb in $(cordon --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p'); do
        zgrep -q '^\.SH EXAMPLE' "usr/share/man/man1/cordon-$verb.1.gz" || fail "$verb has none"
    done
    MANWIDTH=200 run -0 man -M usr/share/man cordon-run
    assert_contains "$output" --allow-net
    MANWIDTH=200 run -0 man -M usr/share/man 5 cordon-config
    assert_contains "$output" users.ceiling
}

@test "bash and zsh complete verbs, flags, presets and sessions" {
    make_built install PREFIX="$WORK/prefix"
    PATH=$WORK/prefix/bin:$PATH
    local id
    id=$(cordon start --engine "$ENGINE" --name worker)

    in_bash() {
        bash -c '. prefix/share/bash-completion/completions/cordon
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _cordon; echo "${COMPREPLY[*]}"' - cordon "$@"
    }
    assert_equal "$(in_bash ru)" 'run runtime'
    assert_equal "$(in_bash policy si)" sign
    assert_equal "$(in_bash run --allow-n)" --allow-net
    assert_equal "$(in_bash start -p clau)" claude-code
    assert_equal "$(in_bash exec wor)" worker
    assert_equal "$(in_bash stop "${id::6}")" "$id"

    local terminal=(tmux -S "$WORK/tmux")
    background "${terminal[@]}" -D
    wait_until test -S "$WORK/tmux"
    "${terminal[@]}" new-session -d "zsh -f"
    "${terminal[@]}" send-keys "fpath+=$WORK/prefix/share/zsh/site-functions; autoload compinit; compinit -uD" \
        Enter 'cordon exe' Tab 'wor' Tab '--time' Tab
    on_screen() { "${terminal[@]}" capture-pane -p | grep -qF "$1"; }
    wait_until on_screen 'cordon exec worker --timeout'
    cordon stop worker
}
