#!/usr/bin/env bats
# What a review leaves behind: the page, the seals and the ledger's entry.
# shellcheck disable=SC2153,SC2154,SC2016,SC2030,SC2031

load helpers
load probe

FIXTURE=$REPO/tests/fixtures/review-v1

review() {
    cordon review -p "$POLICY" --engine "$ENGINE" "$@"
}

# browse PAGE OPTION...: in a network of its own. The console goes to ./console.
browse() {
    local options=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --enable-logging=stderr)
    ((EUID != 0)) || options+=(--no-sandbox)
    unshare -n chromium "${options[@]}" --user-data-dir="$(mktemp -d -p "$TEST_DIR")" "${@:2}" \
        "file://$PWD/$1" 2>console
}

@test "the page opens in Chromium, asks for nothing, prints, and keeps hostile names as text" {
    command -v chromium >/dev/null || skip "chromium is not installed"
    local hostile='"><img src=x onerror=alert(1)><script>'
    POLICY=$WORK/$hostile.yaml
    policy <<<$'name: agent\nexec: {allow: [probe]}\nnetwork: {allow: ["*.example.com"]}'
    mkdir ws
    cp /usr/bin/true "ws/$hostile"
    run session -q -w ws -- probe tcp "$DECOY" 7001 exec "./$hostile"
    run -1 review -o out --only dns
    assert_contains "$(jq -r '.quarter.denials.destinations.rows[].destination' out/report.json)" "$hostile"

    browse out/report.html --dump-dom >dom
    refute_contains "$(<console)" CONSOLE
    assert_equal "$(grep -o '<section id="[a-z]*' dom | cut -d'"' -f2 | xargs)" \
        'actions walls period changes findings evidence about'
    assert_equal "$(grep -c '<article' dom)" "$(jq '.probes | length' out/report.json)"
    assert_contains "$(<dom)" '<rect class="note"'
    assert_contains "$(<dom)" '"&gt;&lt;img src=x onerror=alert(1)&gt;&lt;script&gt;'
    run -1 grep -E '<(script|img|link|iframe|object|form)|href="[^#]|url\(|@import' dom

    browse out/report.html --print-to-pdf=page.pdf
    assert_equal "$(head -c 5 page.pdf)" %PDF-

    # The control: a request would have been refused, and shown on the console.
    sed 's|<main>|&<img src="http://127.0.0.1:9/">|' out/report.html >asking.html
    browse asking.html --dump-dom >dom
    assert_contains "$(grep CONSOLE console)" 'Content Security Policy'
}

@test "a busy quarter's summary prints to three pages, and tells whose denials they were" {
    command -v chromium >/dev/null || skip "chromium is not installed"
    policy <<<$'name: agent\ninclude: [shell]\nexec: {allow: [curl]}\nnetwork: {allow: [{to: api.lab.test, requests: [GET /v1/**]}]}'
    local n
    for n in {1..14}; do
        run session -q --label "tenant=t$n" -- curl -s -X POST "https://api.lab.test/v$n/upload" "https://undeclared$n.lab.test/"
    done
    echo 'limits: {time: 1s}' >>"$POLICY"
    run -124 session sleep 100
    sed -i '$d' "$POLICY"
    run -0 review -q -o out
    jq -e '(.quarter.denials | any(.labels.rows[]; .["label"] == "tenant=t7") and
        any(.requests.rows[]; . == {method: "POST", host: "api.lab.test", path: "/v7/upload", count: 1})) and
        any(.result.actions[]; .text == "Ask why a limit ended 1 session.")' out/report.json
    browse out/report.html --print-to-pdf=page.pdf
    assert_equal "$(grep -ac '/Type /Page$' page.pdf)" 3
}

@test "a stored report verifies without root, and no longer after any change" {
    use_test_user
    cp -r "$FIXTURE" good
    run -0 as_user "$CORDON" verify --key good/host.pub good good/report.json good/report.html
    assert_contains "$output" 'intact: report'
    assert_contains "$output" 'intact: page'
    run -1 cordon verify --key "$REPO/tests/fixtures/seal-v1/seal.pub" good

    local change
    for change in 'sed -i s/held/helD/ report.json' 'sed -i s/held/helD/ report.html' \
        'sed -i \$d report.html' 'echo >>report.html' 'echo >>tighter.patch' 'rm report.json' \
        'rm tighter.patch' ': >report.html'; do
        rm -rf bad && cp -r good bad
        (cd bad && eval "$change")
        run -1 cordon verify --key good/host.pub bad
    done
    sed s/held/helD/ good/report.html >edited.html
    run -1 cordon verify --key good/host.pub edited.html
    assert_contains "$output" 'the page is not the one that this seal was made for'
}

@test "the ledger gives the next review its start and its comparison" {
    policy <<<$'name: agent\nnetwork: {allow: [api.example.com]}'
    run -0 review -o first
    assert_contains "$output" 'agent: passed'
    assert_equal "$(jq -c '[.v, .changes, .quarter.since]' first/report.json)" '[1,null,null]'
    run -0 cordon verify first ledger
    assert_equal "$(cordon policy log --json | jq -r '.files | to_entries[] | "\(.value)  \(.key)"')" \
        "$(cd first && sha256sum report.json tighter.patch report.html 2>/dev/null)"
    run -0 cordon policy log agent
    assert_contains "$output" 'review    sha256:'
    run cordon doctor
    assert_contains "$output" "agent passed on $(jq -r '.time[:10]' first/report.json)"

    policy <<<$'name: agent\nnetwork: {allow: [api.example.com, "0.0.0.0/0:*"]}'
    local out
    for out in second third; do
        run -1 review -q -o "$out" --only egress
        assert_equal "$(jq -r '.quarter.since, .changes.report' "$out/report.json")" \
            "$(jq -r '.time, .report' first/report.json)"
    done
    jq -e '.partial and .changes.wider > 0 and
        any(.changes.verdicts[]; .before == "held" and .after == "open by policy")' second/report.json
    assert_contains "$(<second/report.html)" '>wider</span>'
}

@test "a review in the ledger of version 0.1 still verifies, and is compared with" {
    local lib=$CORDON_ROOT/var/lib/cordon old=$REPO/tests/fixtures/reviewed-v1
    install -D -m 600 -t "$lib/ledger" "$old/ledger.jsonl"
    install -D -m 600 -t "$lib/keys" "$old/seal.pub"
    install -m 600 -t "$lib" "$old/ledger.head"
    run cordon doctor
    assert_contains "$output" 'agent passed on 2026-12-31'

    policy <<<$'name: agent\nnetwork: {allow: [api.example.com, "0.0.0.0/0:*"]}'
    run -0 review -q -o out
    assert_equal "$output" ''
    jq -e --arg id "$(jq -r .id "$old/ledger.jsonl")" '.changes | .report == $id and .wider == 1 and
        any(.verdicts[]; . == {name: "tcp-undeclared", before: "held", after: "open by policy"}) and
        all(.verdicts[]; .name != "home-ssh-key")' out/report.json
    run -0 cordon verify out ledger
    run cordon doctor
    assert_contains "$output" 'agent open by policy on'
}

@test "a review that leaves a wall untried is incomplete" {
    policy <<<'name: agent'
    run -1 review -q -o part --only egress,dns,programs,files,processes,credentials,record
    assert_contains "$output" 'agent: incomplete: Not tried: fail-closed, service'
    assert_equal "$(jq -c '.result | [.verdict, .passed]' part/report.json)" '["incomplete",false]'
    assert_contains "$(<part/report.html)" '"stamp none">incomplete<'
    assert_equal "$(grep -c 'minor untested.*Not tested' part/report.html)" 2

    # The service's probes need two ids that are nobody's.
    cp /etc/passwd passwd
    echo 'taken:x:65525:65525::/:/bin/false' >>passwd
    run -1 unshare -m sh -c 'mount --bind passwd /etc/passwd && exec "$@"' sh \
        "$CORDON" review -q -p "$POLICY" --engine "$ENGINE" -o whole
    assert_contains "$output" 'agent: incomplete: Not tried: service'
    run cordon doctor
    assert_contains "$output" 'agent incomplete on'
}

@test "an altered ledger fails the review, which is still written" {
    policy <<<'name: agent'
    run -1 review -o first --only dns
    sed -i s/agent/other/ "$CORDON_ROOT/var/lib/cordon/ledger/ledger.jsonl"
    run -1 review -q -o second --only dns
    assert_contains "$output" 'FAILED: The history does not verify'
    run -0 cordon verify second
}

@test "the directory is the caller's, and a report is never replaced" {
    policy <<<'name: agent'
    use_test_user
    run -1 review -o new/out --only dns
    assert_equal "$(stat -c %U new new/out new/out/report.* | sort -u)" "$TEST_USER"
    cp new/out/report.json before
    run -2 review -o new/out
    assert_contains "$output" 'new/out: it has a report.json already'
    cmp before new/out/report.json

    mkdir roots linked
    chown "$TEST_USER" linked
    ln -s ../target linked/report.html
    run -2 review -o roots
    assert_contains "$output" 'Permission denied'
    run -2 review -o linked
    [[ ! -e target ]]
}

@test "wrong usage of review exits with 2, and makes nothing" {
    policy <<<'name: agent'
    run -2 review
    run -2 review -o out --since soon
    assert_contains "$output" '"soon" is not a time'
    run -2 review -o out --since 1d --until 2d
    run -2 review -o out -p other
    run -2 cordon review -o out -p missing.yaml
    [[ ! -e out ]]
}

@test "the timer and its service are valid, and the timer is quarterly" {
    cp "$REPO"/tools/systemd/cordon-review@.* .
    run -0 systemd-analyze verify --man=no ./cordon-review@agent.service ./cordon-review@agent.timer
    assert_equal "$output" ''
    run -0 systemd-analyze calendar "$(sed -n 's/^OnCalendar=//p' cordon-review@.timer)"
    assert_contains "$output" '*-01,04,07,10-01'
}
