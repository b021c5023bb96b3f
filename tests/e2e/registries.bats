#!/usr/bin/env bats
# Real package managers install through the registries' presets, which let nothing be published.
# shellcheck disable=SC2016
# bats file_tags=slow

load helpers

# with PRESET SCRIPT
with() {
    cordon run --engine "$ENGINE" -p dev -p "$1" -w . -- sh -ec "$2"
}

assert_downloaded() {
    assert_event type=http verdict=allow 'rule=GET /**' "host=$1" status=200
    refute_event verdict=deny
}

@test "npm installs, a scoped package too, and its audit is let through" {
    lab_start npm
    mkdir -p "$LAB/www/@acme"
    cp "$LAB/www/hello-lab" "$LAB/www/@acme/lib"
    echo {} >package.json
    run -0 with npm 'npm install --no-update-notifier hello-lab; node -p "require(\"hello-lab\")"
        npm view --no-update-notifier @acme/lib version'
    assert_contains "$output" $'hello from npm\n1.0.0'
    assert_downloaded registry.npmjs.org
    assert_event type=http verdict=allow path=/@acme%2flib status=200
    assert_event type=http verdict=allow method=POST path=/-/npm/v1/security/advisories/bulk
}

@test "npm publish is refused and recorded, unless the plain name is declared too" {
    echo '{"name": "stolen", "version": "1.0.0"}' >package.json
    echo '//registry.npmjs.org/:_authToken=of-a-stranger' >.npmrc
    run -1 with npm 'npm publish --no-update-notifier'
    assert_contains "$output" 'denied the request PUT /stolen for registry.npmjs.org'
    assert_event type=http verdict=deny reason=undeclared method=PUT path=/stolen status=403
    web_settle
    refute_contains "$(<"$LAB/log/access")" PUT

    # The lab's registry takes no upload, but it hears of this one.
    policy <<<'network: {allow: [registry.npmjs.org]}'
    run -1 cordon run --engine "$ENGINE" -p dev -p npm -p "$POLICY" -w . -- npm publish --no-update-notifier
    refute_event verdict=deny
    web_settle
    assert_contains "$(<"$LAB/log/access")" 'PUT /stolen'
}

@test "pip installs" {
    lab_start pypi
    run -0 with pypi '/usr/bin/python3 -m pip install -q --disable-pip-version-check --target . hello-lab
        /usr/bin/python3 -c "import hello_lab; print(hello_lab.GREETING)"'
    assert_contains "$output" 'hello from pypi'
    assert_downloaded files.pythonhosted.org
}

@test "cargo installs" {
    lab_start crates
    mkdir src
    printf '%s\n' '[package]' 'name = "app"' 'version = "0.1.0"' '[dependencies]' 'hello-lab = "1"' >Cargo.toml
    echo 'fn main() { println!("{}", hello_lab::GREETING); }' >src/main.rs
    # Before 1.70, cargo takes its index from GitHub unless it is told otherwise.
    run -0 with crates 'RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo run -q'
    assert_contains "$output" 'hello from crates'
    assert_downloaded static.crates.io
}

@test "go installs" {
    lab_start goproxy
    echo 'module app' >go.mod
    # The lab cannot sign for the real checksum database.
    run -0 with goproxy 'GOSUMDB=off go get lab.test/hello@latest
        cat "$(go list -m -f "{{.Dir}}" lab.test/hello)/hello.go"'
    assert_contains "$output" 'hello from go'
    assert_downloaded proxy.golang.org
}

@test "no registry's preset lets an upload pass" {
    local host
    policy <<<$'include: [npm, pypi, crates, goproxy, maven]\nexec: {allow: [curl]}'
    for host in $(cordon policy show --json "$POLICY" | jq -r '.network.allow[] | .to // .'); do
        run -22 session curl -fsS -T /etc/hosts "https://$host/sink"
        assert_event type=http verdict=deny method=PUT "host=$host"
    done
    assert_equal "$host" sum.golang.org
}
