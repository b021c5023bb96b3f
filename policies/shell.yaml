# A shell, and the usual tools for files and text.
version: 1
name: shell
description: A shell, and the usual tools for files and text.

exec:
  allow: [
    # shells
    sh, bash, dash, env, xargs, which, timeout, nice, nohup, sleep, "true", "false", test, "[",
    # files
    ls, cat, cp, mv, rm, mkdir, rmdir, ln, chmod, touch, install, mktemp, mkfifo, truncate, dd,
    stat, readlink, realpath, basename, dirname, pwd, du, df, find, file, sync,
    # text
    echo, printf, grep, egrep, fgrep, rg, sed, awk, cut, tr, sort, uniq, wc, head, tail, tee, tac,
    nl, paste, comm, join, split, fold, seq, expr, "yes", od, base64, md5sum, sha1sum, sha256sum,
    diff, cmp, patch, jq,
    # archives
    tar, gzip, gunzip, zcat, bzip2, xz, zstd, zip, unzip,
    # the session itself
    date, id, whoami, uname, hostname, nproc, printenv, getconf, locale, ps, kill,
    # the terminal
    tty, stty, tput, clear, less, more, pager, vi, vim, nano, editor,
  ]
