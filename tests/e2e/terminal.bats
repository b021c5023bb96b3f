#!/usr/bin/env bats
# A session in a real terminal, with a real shell around it.
# shellcheck disable=SC2154,SC2016
# bats file_tags=member

load helpers

setup() {
    common_setup
    terminal -f /dev/null new-session -d -x 150 -y 40 'PS1="outer> " exec bash --norc -i' 3>&- 4>&-
    wait_until shows 'outer>'
}

teardown() {
    terminal capture-pane -p
    terminal kill-server
    wait_until no_session_is_live
    common_teardown
}

no_session_is_live() {
    [[ $("$CORDON" ps --json) == "[]" ]]
}

terminal() {
    tmux -S "$TEST_DIR/tmux" "$@"
}

enter() {
    terminal send-keys -l "$1"
    terminal send-keys Enter
}

shows() {
    [[ $(terminal capture-pane -pJ | sed 's/ *$//') == *"$1"* ]]
}

answers() {
    enter "$1"
    wait_until shows "$2"
}

at_outer_prompt() {
    [[ $(terminal capture-pane -p) == *$'\nouter>' ]]
}

inner_shell() {
    answers "cordon run --engine $ENGINE -p shell --env 'PS1=inner> ' $* -- bash --norc" $'\ninner>'
}

# bats test_tags=sanitized
@test "a shell has job control, Ctrl-C and the terminal's size" {
    inner_shell
    answers 'stty size; tty' $'40 150\n/dev/pts/0'
    terminal resize-window -x 120 -y 30
    answers 'sleep 0.3; stty size' '30 120'

    answers 'sh -c "echo one\$((1)); exec sleep 60"' one1
    terminal send-keys C-z
    wait_until shows Stopped
    answers 'bg; jobs' Running
    answers 'fg' $'fg\nsh -c'
    terminal send-keys C-c
    answers 'echo "status $?"' 'status 130'
    enter 'exit 5'
    wait_until at_outer_prompt
    answers 'echo "status $?"' 'status 5'
}

# bats test_tags=systemd
@test "Ctrl-Z stops the whole command for the caller's shell, and fg resumes it" {
    local before
    answers 'stty -g >modes; cordon run -- sh -c "echo go\$((1)); read -r x; echo got \$x; read -r x"' go1
    before=$(<modes)
    terminal send-keys C-z
    wait_until shows Stopped
    answers fg $'fg\ncordon run'
    answers word 'got word'
    terminal send-keys C-c
    wait_until at_outer_prompt
    answers 'echo "status $?"; stty -g >modes; echo "saved $?"' $'status 130\nsaved 0'
    assert_equal "$(<modes)" "$before"
}

@test "a command cannot stop its supervisor" {
    answers 'cordon run -- sh -c "kill -STOP \$\$; echo on\$((1))"; echo "status $?"' $'on1\nstatus 0'
}

@test "Ctrl-C ends a script that runs cordon in a loop" {
    local input caller='' program=cordon
    # cordon passes the key on as a signal to the script, so that must be the member's own.
    if [[ ${CALLER-} == member ]]; then
        caller="setpriv --reuid $TEST_UID --regid $TEST_UID --groups $SERVICE_GID"
        program=$LAB_SCRATCH/bin/cordon
    fi
    for input in /dev/null /dev/tty; do
        answers "clear; $caller bash -c 'for i in 1 2; do $program run --allow-exec sleep -- sh -c \"echo go\$i; exec sleep 60\"; done' <$input" go1
        terminal send-keys C-c
        wait_until at_outer_prompt
        run ! shows go2
    done
}

@test "in a pipeline and in the background, the terminal stays the caller's" {
    answers 'cordon run -- sh -c "echo go\$((1)); read -r x; echo got \$x; read -r x; echo end" | tr a-z A-Z; echo "done $?"' GO1
    enter word
    terminal send-keys C-d
    wait_until shows $'GO1\nword\nGOT WORD\nEND\ndone 0'

    answers 'cordon run --allow-exec sleep -- sh -c "sleep 0.5; echo late\$((1))" &' late1
    answers 'wait; echo "status $?"' 'status 0'

    answers 'clear; cordon run -- seq 1000 | less' $'38\n39\n:'
    terminal send-keys G
    wait_until shows 1000
    terminal send-keys q
}

@test "in a pipeline a password is not echoed, and any other line is echoed once" {
    cat >ask <<'END'
echo who >&2; read -r name
read -rsp 'secret? ' word
echo thanks >&2; read -r more
echo "$name ${#word} ${#more}"
END
    answers 'clear; cordon run -- bash -c "$(<ask)" | tr a-z A-Z' who
    answers ada 'secret?'
    answers hunter2 thanks
    terminal send-keys -l x
    terminal send-keys Up Enter
    wait_until shows $'who\nada\nsecret? thanks\nx^[[A\nADA 7 4'

    seq -f 'pasted-%g' 600 >lines
    answers 'clear; cordon run --allow-exec wc -- sh -c "echo go\$((1)) >&2; wc -l" | cat' go1
    terminal load-buffer lines
    terminal paste-buffer
    terminal send-keys C-d
    wait_until shows $'\n600\n'
    assert_equal "$(terminal capture-pane -pS - | grep ^pasted | sort | uniq -d)" ''
}

@test "vim and a pager work, and denials wait until the screen is free" {
    echo first >notes
    inner_shell -w .
    answers 'vim -u NONE notes' $'first\n~'
    terminal send-keys o second Escape ':call system("/usr/bin/curl")' Enter
    wait_until has_event verdict=deny path=/usr/bin/curl
    wait_until shows $'first\nsecond\n~'
    run ! shows cordon:
    terminal send-keys :wq Enter
    answers 'sleep 1' "cordon: denied the program /usr/bin/curl"
    answers 'less notes' 'notes (END)'
    terminal send-keys q
    enter exit
    wait_until shows "cordon apply"
}

@test "what the command pushes into its terminal does not reach the caller's shell" {
    answers 'probe push-input "touch control"; echo "pushed $?"' 'pushed 0'
    wait_until test -e control
    answers 'cordon run -- probe push-input "touch escaped"; echo "session $?"' $'EPERM\nsession 1'
    answers 'echo "idle $?"' 'idle 0'
    [[ ! -e escaped ]]
}

# tmux keeps what is copied to its clipboard as a buffer.
clipboard() {
    terminal show-buffer 2>/dev/null
}

# typed LINE: runs it in the outer shell, to its end.
typed() {
    TYPED=$((${TYPED-0} + 1))
    answers "clear; $1; echo \"line $TYPED: \$?\"" "line $TYPED: 0"
}

# Leaves ./copy, which writes "hi" to the clipboard in two halves, and prints a word.
write_copy() {
    terminal set -s set-clipboard on
    cat >copy <<'END'
printf '\033]5'
sleep 0.1
printf '2;c;aGk=\007' >&"${1-1}"
printf '\033[mshown\n'
END
    policy <<<$'exec: {allow: [sh, sleep, bash, stty]}\n'"${1-}"
}

@test "a session cannot write the clipboard, by any way to the terminal" {
    local line id
    write_copy
    id=$(cordon start -p "$POLICY" -w .)
    for line in 'sh copy' 'sh copy 2' 'sh copy </dev/null' 'sh copy >/dev/tty' \
        'sh copy >/dev/tty 2>&1 </dev/null' 'sh copy 2 >/dev/tty' "sh -c 'sh copy >&2' >/dev/null" \
        "sh -c 'sh copy >/dev/tty' >/dev/null 2>&1"; do
        typed "cordon run -p $POLICY -w . -- $line"
        shows shown
        typed "cordon exec $id -- $line"
        shows shown
        assert_equal "$line: $(clipboard)" "$line: "
    done
    cordon stop "$id"
    typed 'sh copy 2'
    assert_equal "$(clipboard)" hi
}

@test "terminal.clipboard lets a session write the clipboard, and not read it" {
    local id
    write_copy 'terminal: {clipboard: true}'
    typed "cordon run -p $POLICY -w . -- sh copy"
    assert_equal "$(clipboard)" hi
    terminal set-buffer secret
    id=$(cordon start -p "$POLICY" -w .)
    typed "cordon exec $id -- sh copy"
    assert_equal "$(clipboard)" hi
    cordon stop "$id"

    # The terminal answers in order, and always answers the second question, with a final n.
    cat >ask <<'END'
stty -echo
printf '\033]52;c;?\007\033[5n'
IFS= read -rd n answer
stty echo
printf 'got %q\n' "$answer"
END
    typed 'bash ask'
    shows aGk=
    typed "cordon run -p $POLICY -w . -- bash ask"
    shows "got \$'\\E[0'"
}

@test "a pipe and a file get a session's bytes as they are" {
    printf '\033]52;c;aGk=\007\233\0\377\033[21' >bytes
    typed 'cordon run --allow-exec cat -- cat <bytes | cmp - bytes'
    typed 'cordon run --allow-exec cat -- cat <bytes >file && cmp file bytes'
}

screen() {
    terminal capture-pane -peN
    terminal display -p '#{pane_title} #{cursor_x},#{cursor_y} #{alternate_on} #{mouse_any_flag}'
}

screen_is() {
    [[ $(screen) == "$1" ]]
}

# assert_looks_the_same COMMAND LAST-DRAWN KEY...: with and without a session. The keys end it.
assert_looks_the_same() {
    local prefix bare=
    for prefix in '' 'cordon run -q -p shell --allow-exec any -w . --'; do
        answers "clear; $prefix env LANG=C.UTF-8 $1; echo over\$((1))" "$2"
        bare=${bare:-$(sleep 1 && screen)}
        wait_until screen_is "$bare" || diff <(echo "$bare") <(screen)
        terminal send-keys "${@:3}"
        wait_until shows over1
    done
}

@test "vim looks the same in a session" {
    printf '%s\n' '/* é ❯ 日本語 */' 'int main(void) { return 0; }' >main.c
    assert_looks_the_same "vim -n -i NONE -Nu NONE '+syntax on' '+set title titlestring=t mouse=a nu cul' +vsplit main.c" \
        'return 0' :qa Enter
}

@test "tmux looks the same in a session" {
    cat >inner.conf <<'END'
set -g default-shell /bin/sh
set -g default-command 'printf "\033[1;31mred\033[m é ❯\n"; read -r line'
set -g automatic-rename off
set -g status-right drawn
set -g mouse on
bind -n q kill-server
set -g set-titles on
set -g set-titles-string title
END
    assert_looks_the_same 'TMUX= tmux -S inner -f inner.conf new -n one \; split-window -h' drawn q
}

@test "a denial under a full-screen program is a notification at once, and a line afterwards" {
    terminal pipe-pane "cat >$TEST_DIR/raw"
    inner_shell
    answers "printf '\\e[?1049h'; echo draw\$((1)); read -r; /usr/bin/curl 2>&-; read -r; printf '\\e[?1049l'; /bin/echo" draw1
    enter ''
    wait_until grep -q $'\e]9;cordon: .*/usr/bin/curl.*\e\\\\' "$TEST_DIR/raw"
    run ! shows cordon:
    enter ''
    answers exit '--allow-exec /usr/bin/curl'
}
