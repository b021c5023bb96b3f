#!/usr/bin/env bats
# CPython's tests of files, processes, sockets and asyncio pass under `-p dev` as they do outside.
# `make cpython` runs them all; otherwise those that sleep longest are left out.
# bats file_tags=member
# shellcheck disable=SC2154,SC2034

load helpers

BATS_TEST_TIMEOUT=1200

MODULES=(test_socket test_os test_posix test_shutil test_tempfile test_pathlib test_glob test_fileio
    test_fcntl test_mmap test_pty test_resource test_select test_epoll
    test_asyncio.test_{sendfile,sock_lowlevel,unix_events,server})
[[ ! ${CPYTHON_ALL-} ]] ||
    MODULES=(test_asyncio test_subprocess test_io test_selectors test_poll "${MODULES[@]:0:14}")

# bats test_tags=slow
@test "CPython's tests pass inside as outside, but for those that meet a wall" {
    local user=(setpriv --reuid "$TEST_UID" --regid "$TEST_UID" --init-groups env -i -C /
        PATH=/usr/bin:/bin "HOME=$USER_HOME" "TMPDIR=$USER_HOME" LANG=C.UTF-8)
    use_test_user
    LANG=C.UTF-8 run /usr/bin/python3 "$BATS_TEST_DIRNAME/cpython.py" "$BATS_TEST_DIRNAME/cpython.list" \
        "${user[*]}" "$CORDON run -q -p dev --engine $ENGINE --" "${MODULES[@]}"
    echo "# ${lines[-1]}" >&3
    assert_equal "$status" 0
}
