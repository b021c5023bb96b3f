# For the files that use programs/probe, whose output is one word for each act.
# shellcheck disable=SC2154

# outside WORDS ACT...: the control, without cordon.
outside() {
    local got
    got=$(control probe "${@:2}") || true
    assert_equal "$got" "$1"
}

# inside WORDS [OPTION... --] ACT...: the same in a session. cordon's own lines go to $ERRORS.
inside() {
    local got options=() words=$1
    shift
    if [[ $1 == -* ]]; then
        while [[ $1 != -- ]]; do options+=("$1") && shift; done
        shift
    fi
    got=$(session "${options[@]}" --allow-exec probe -- probe "$@" 2>"$TEST_DIR/stderr") || true
    ERRORS=$(<"$TEST_DIR/stderr")
    assert_equal "$got" "$words" || fail "$ERRORS"
}

# Gives sessions the directory $SIGNS, through which a test tells them when to go on.
make_signs() {
    SIGNS=$TEST_DIR/signs
    mkdir -p "$SIGNS"
}

# start_probe FILE ACT...: in a background session, with its words in FILE.
start_probe() {
    start_session -q --allow-exec probe -- probe "${@:2}" >"$1"
}

landlock_version() {
    [[ $("$CORDON" doctor) =~ landlock\ +ok\ +version\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}
