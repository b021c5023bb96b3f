# Registers the handler `cordon` by adding one marked block to containerd's config.toml. A file of
# its own would not do: before 2.0, an import replaces the whole CRI section. The node's containerd
# is the only parser. Its `config dump` must show the new handler, and no other change.
# shellcheck shell=dash

CONFIG=/etc/containerd/config.toml
DRAFT=/etc/containerd/.cordon-draft
BEGIN='# BEGIN cordon-node: this block is rewritten each time that the DaemonSet starts'
END='# END cordon-node'

dump() {
    on_node containerd --config "$DRAFT" config dump | sed '/^ *$/d; s/^ *//'
}

# tables_of HANDLER: that runtime's tables, from a dump on stdin. all_but gives the rest.
tables_of() {
    awk -v name="$1" -v wanted="${2:-1}" '
        /^\[/ { inside = index($0, ".containerd.runtimes." name "]") || index($0, ".containerd.runtimes." name ".") }
        inside == wanted'
}

all_but() {
    tables_of "$1" 0
}

# The tables on stdin, of the handler $1, made into cordon's. The cgroup driver carries over so.
cordon_tables() {
    awk -v name="$1" '
        /^\[/ { sub("[.]runtimes[.]" name, ".runtimes.cordon") }
        /^BinaryName = / { next }
        /^pod_annotations = / { sub(/\[/, "[\"cordon.policy\", "); sub(/, \]$/, "]") }
        { print }
        NR == 1 { options = substr($0, 1, length($0) - 1) ".options]" }
        $0 == options { print binary; done = 1 }
        END { if (!done) print options "\n" binary }
    ' binary='BinaryName = "/opt/cordon/current/bin/cordon-runtime"'
}

# The node's own lines. A block without its end is left for containerd to judge.
own_config() {
    if [ ! -s "$CONFIG" ]; then
        echo 'version = 2'
    else
        awk -v begin="$BEGIN" -v end="$END" '
            index($0, begin) == 1 { inside = 1 }
            inside { held = held $0 "\n" }
            !inside { print }
            index($0, end) == 1 { inside = 0; held = "" }
            END { printf "%s", held }' "$CONFIG"
    fi
}

# draft_holds BEFORE TABLES: writes the draft, and says whether it adds cordon and nothing else.
draft_holds() {
    local after
    { own_config && printf '%s\n' "$BEGIN" "$2" "$END"; } >"$DRAFT" && after=$(dump) || return
    [ -n "$(echo "$after" | tables_of cordon)" ] && [ "$(echo "$after" | all_but cordon)" = "$1" ]
}

write_draft() {
    local before model tables ours
    rm -f "$DRAFT"
    [ ! -e "$CONFIG" ] || cp -p "$CONFIG" "$DRAFT"
    own_config >"$DRAFT"
    grep -qE '^\s*version\s*=\s*[23]\b' "$DRAFT" ||
        die "$CONFIG has no \"version = 2\" or 3, and the older format is not supported"
    before=$(dump) || die "the node's containerd cannot read $CONFIG"
    [ -z "$(echo "$before" | tables_of cordon)" ] ||
        die "$CONFIG has a runtime named cordon of its own: remove it"

    model=$(echo "$before" | sed -n "s/^default_runtime_name = [\"']\(.*\)[\"']$/\1/p")
    [ "$model" != cordon ] || model=runc
    tables=$(echo "$before" | tables_of "$model")
    case $tables in
    *'runtime_type = '?io.containerd.runc.v2?*) ;;
    *) die "the runtime \"$model\" in $CONFIG is not of the type io.containerd.runc.v2, which cordon wraps" ;;
    esac
    # containerd 2 dumps in version 3's names, whatever the file's version.
    ! grep -qE '^\s*version\s*=\s*2\b' "$DRAFT" ||
        tables=$(echo "$tables" | sed '/^\[/s/io\.containerd\.cri\.v1\.runtime/io.containerd.grpc.v1.cri/')
    ours=$(echo "$tables" | cordon_tables "$model")

    # Naming any runtime takes away the built-in one, which then has to be spelled out.
    draft_holds "$before" "$ours" || draft_holds "$before" "$(printf '%s\n' "$tables" "$ours")" ||
        die "cannot add a runtime to $CONFIG and change nothing else; does an import hold the CRI section?"
}

cri_is_up() {
    on_node ctr --connect-timeout "${POLL_SECONDS}s" plugins ls 2>/dev/null | awk '
        $1 == "io.containerd.grpc.v1" && $2 == "cri" && $NF == "ok" { up = 1 } END { exit !up }'
}

restart_containerd() {
    on_node /bin/sh -c "$RESTART_CONTAINERD" >&2 || return
    for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
        ! cri_is_up || return 0
        sleep "$POLL_SECONDS"
    done
    return 1
}

# The marker tells a later run that this one died between the new file and the restart.
register_runtime() {
    local marker=/etc/containerd/.cordon-restarting backup="$CONFIG.before-cordon"
    [ ! -L "$CONFIG" ] || die "$CONFIG is a link, so something else manages it: add the runtime there"
    (write_draft) || { rm -f "$DRAFT" && exit 1; }
    if cmp -s "$DRAFT" "$CONFIG"; then
        rm "$DRAFT"
        [ -e "$marker" ] || return 0
    else
        if [ -e "$CONFIG" ]; then cp -p "$CONFIG" "$backup"; else : >"$backup"; fi
        : >"$marker"
        sync -f "$DRAFT"
        mv "$DRAFT" "$CONFIG"
    fi
    say "restarting containerd, with the runtime cordon"
    if ! restart_containerd; then
        cp -p "$backup" "$DRAFT" && mv "$DRAFT" "$CONFIG"
        restart_containerd || say "containerd does not restart with its old settings either"
        rm "$marker"
        die "containerd did not come back after \"$RESTART_CONTAINERD\", so $CONFIG is as it was"
    fi
    rm "$marker"
}
