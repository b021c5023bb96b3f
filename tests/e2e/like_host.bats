#!/usr/bin/env bats
# What programs expect of the place that they run in: a locale, git's settings, /etc and /sys.
# bats file_tags=member
# shellcheck disable=SC2016

load helpers

@test "the locale is UTF-8, and under dev it is the caller's" {
    run -0 cordon run -q -p shell -- sh -c 'echo héllo | sed s/^../X/'
    assert_equal "$output" Xllo
    LANG=POSIX run -0 cordon run -q -p dev -- sh -c 'echo $LANG; printf é | wc -m'
    assert_equal "${lines[*]}" 'POSIX 2'
}

@test "git has the caller's identity, settings and ignore rules, and no credential, helper or hook" {
    git init -q
    mkdir "$HOME/hooks"
    printf '#!/bin/sh\necho the hook ran\n' >"$HOME/hooks/pre-commit"
    chmod +x "$HOME/hooks/pre-commit"
    echo .env >"$HOME/ignored"
    printf '[user]\nemail = at-work@lab.test\n' >"$HOME/work.inc"
    cat >"$HOME/.gitconfig" <<END
[user]
name = "Zoë \\"Z\\" O\\\\Neil # not a comment"
email = at-home@lab.test
signingKey = hunter2
[includeIf "gitdir:$WORK/"]
path = work.inc
[core]
excludesFile = ~/ignored
hooksPath = ~/hooks
sshCommand = ssh -i hunter2
[rerere]
enabled
[color "diff"]
meta = blue
[alias]
last = log -1 --format=%an,%ae
up = !curl -u hunter2
as = -c http.extraHeader=hunter2 push
mail = send-email --smtp-pass hunter2
ci = push --push-option=ci.variable=KEY=hunter2
get = clone -chttp.extraHeader=hunter2
each = rebase -x 'deploy hunter2'
pf = push -u --force-with-lease origin HEAD
[credential]
helper = store --file hunter2
[http]
extraHeader = Authorization: hunter2
[url "https://hunter2@git.lab.test/"]
insteadOf = https://git.lab.test/
[github]
token = hunter2
END
    touch .env a
    run -0 cordon run -q -p git -w . -- sh -ec 'git add -A; git commit -qm first; git last; git ls-files
        git config --bool rerere.enabled; git config color.diff.meta
        git config --global user.name Other; git config user.name'
    assert_equal "$output" $'Zoë "Z" O\\Neil # not a comment,at-work@lab.test\na\ntrue\nblue\nOther'
    run -0 cordon run -q -p git -- sh -c 'git config --list; cat /etc/git*'
    assert_contains "$output" user.email=at-home@lab.test
    assert_contains "$output" 'alias.pf=push -u --force-with-lease origin HEAD'
    refute_contains "$output" hunter2
    refute_contains "$output" hooks
    run -1 cordon run -q -p shell -- cat /etc/gitconfig
}

@test "git's usual ignore file counts, but not through a link that a session could have made" {
    git init -q
    mkdir -p "$HOME/.config/git"
    echo .env | tee "$HOME/.config/git/ignore" >"$HOME/secret"
    run -0 cordon run -q -p dev -w . -- git check-ignore .env
    ln -s "$HOME/secret" planted
    ln -sf "$WORK/planted" "$HOME/.config/git/ignore"
    run -1 cordon run -p dev -w . -- git check-ignore .env
    assert_contains "$output" "does not have the rules in $HOME/.config/git/ignore: a link on the way"
}

@test "settings that git cannot read are named, and the session starts" {
    echo '[user' >"$HOME/.gitconfig"
    run -0 cordon run -p git -- git --version
    assert_contains "$output" 'git in the session lacks your settings'
    assert_contains "$output" "bad config line 1 in file $HOME/.gitconfig"
}

@test "a linked worktree's hooks run under dev" {
    git init -q main
    git -C main -c user.name=a -c user.email=a@lab.test commit -q --allow-empty -m first
    git -C main worktree add -q ../side
    printf '#!/bin/sh\necho refused; exit 1\n' >main/.git/hooks/pre-commit
    chmod +x main/.git/hooks/pre-commit
    mv main /run && git -C /run/main worktree repair "$WORK/side"
    ! caller_is_member || chown -R "$TEST_UID" /run/main
    run cordon run -q -p dev -w side -- git -c user.name=a -c user.email=a@lab.test commit --allow-empty -m x
    rm -r /run/main
    assert_equal "$status $output" '1 refused'
}

@test "a declared program has its files in /etc, and a password beside them stays out" {
    command -v mvn fc-match >/dev/null || skip 'Maven and fontconfig are not installed'
    cp -p /etc/maven/settings.xml "$TEST_DIR"
    echo '<!-- hunter2 -->' >>/etc/maven/settings.xml
    run cordon run -q -p shell --allow-exec mvn --allow-exec fc-match -- \
        sh -c 'fc-match sans; cat /etc/maven/m2.conf; grep -r hunter2 /etc'
    cat "$TEST_DIR/settings.xml" >/etc/maven/settings.xml
    assert_equal "$output" "$(fc-match sans && cat /etc/maven/m2.conf)"
    run -1 cordon run -q -p shell -- test -e /etc/maven
    run -0 cordon run -q -p dev -- sh -c 'find /etc -type f ! -perm -o=r; ls /etc'
    refute_contains "$output" shadow
    refute_contains "$output" ssh
}

@test "the root directory is root's, and still nobody can become root or change it" {
    run -0 cordon run -q -p dev -- stat -c %U:%G / /etc /etc/passwd /run /var
    assert_equal "$(sort -u <<<"$output")" root:root
    run -0 cordon run -q -p dev -- cat /proc/self/uid_map
    assert_equal "$(awk '$2 == 0' <<<"$output")" ''
    run ! cordon run -q -p dev -- setpriv --reuid 0 true
    run ! cordon run -q -p dev -- touch /new
}

@test "a caller whose group is 0 gets a session" {
    local caller=(env SUDO_UID="$TEST_UID" SUDO_GID=0 SUDO_USER="$TEST_USER")
    ! caller_is_member || caller=(setpriv --reuid "$TEST_UID" --regid 0 --groups "$SERVICE_GID" env -u SUDO_UID)
    run -0 "${caller[@]}" "$REAL_CORDON" run -q -p shell -- sh -c 'id -u; id -g'
    assert_equal "${lines[*]}" "$TEST_UID 0"
}

@test "the processors are listed as outside" {
    run -0 cordon run -q -p dev -- sh -c 'lscpu -p=CPU,CORE,SOCKET; ls /sys /sys/devices/system'
    assert_equal "$output" "$(lscpu -p=CPU,CORE,SOCKET)"$'\n/sys:\ndevices\n\n/sys/devices/system:\ncpu'
}

# bats test_tags=kernel,once
@test "a session reads its own limits, cannot change them, and sees no other cgroup" {
    policy <<<$'include: [dev]\nlimits: {memory: 256M, cpu: 0.5}'
    run -0 session -q -- sh -c 'cd /sys/fs/cgroup
        cat memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us 2>/dev/null
        nproc; find . -mindepth 2 -type d; find . -name cordon; find . -type f -writable; true' 2>&1
    [[ $(grep -v 'Permission denied' <<<"$output") == $'268435456\n50000'?(' 100000')$'\n1' ]]
}

# bats test_tags=slow
@test "the JVM and Node size themselves by the limits, in a long session too" {
    command -v java >/dev/null || skip 'Java is not installed'
    local id
    policy <<<$'include: [dev]\nlimits: {memory: 512M, cpu: 1}'
    id=$(cordon start -p "$POLICY")
    run -0 cordon exec "$id" -- java -XX:+PrintFlagsFinal -Xlog:os+container=trace -version
    assert_contains "$output" 'OSContainer::active_processor_count: 1'
    [[ $output =~ \ MaxHeapSize\ +=\ 134217728\  ]]
    run -0 cordon exec "$id" -- node -p 'process.constrainedMemory()'
    assert_equal "$output" 536870912
    cordon stop "$id"
}

@test "where the way to the home is a link, a script that names it runs" {
    mkdir -p "$TEST_DIR/var-home/ada/project/bin"
    ln -s var-home "$TEST_DIR/homes"
    export HOME=$TEST_DIR/homes/ada
    cd -P "$HOME/project"
    ln -s /bin/sh bin/shell
    printf '#!%s/project/bin/shell\necho ran; touch ~/new; pwd -P\n' "$HOME" >bin/pip
    chmod +x bin/pip
    run -0 cordon run -q -p dev -w . -- bin/pip
    assert_equal "${lines[*]}" "ran $PWD"
    [[ ! -e $HOME/new ]]
}
