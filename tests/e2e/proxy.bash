# A company's network: tinyproxy is the host's only way out, and only it can resolve outside names.
# shellcheck disable=SC2034,SC2154

PROXY=198.51.100.80
PROXY_PASSWORD=w0rd-of-the-proxy

# start_proxy [LINE...]: with these further lines in tinyproxy's settings. $! is the proxy.
start_proxy() {
    PROXY_LOG=$TEST_DIR/proxy.log
    printf '%s\n' "Listen $PROXY" 'Port 3128' 'LogLevel Connect' 'MaxClients 400' "$@" \
        >"$TEST_DIR/proxy.conf"
    background in_internet stdbuf -oL tinyproxy -dc "$TEST_DIR/proxy.conf" &>"$PROXY_LOG"
    wait_until internet_listens 3128
}

# use_proxy [KEY: VALUE...]: writes config.yaml, with these further keys of `proxy`.
use_proxy() {
    local IFS=,
    CONFIG=$CORDON_ROOT/etc/cordon/config.yaml
    mkdir -p "${CONFIG%/*}"
    file_has /etc/hosts gate.lab.test || echo "$PROXY gate.lab.test" >>/etc/hosts
    printf 'version: 1\nproxy: {url: "http://gate.lab.test:3128", %s}\n' "$*" >"$CONFIG"
}

use_proxy_with_login() {
    use_proxy 'user: ada' 'password_file: proxy.password' "$@"
    (umask 077 && echo "$PROXY_PASSWORD" >"${CONFIG%/*}/proxy.password")
}

# close_routes [RULE...]: nftables rules come first. Controls and the lab's own checks still pass.
close_routes() {
    local IFS=$'\n'
    nft -f - <<END
table inet company {
    chain out {
        type filter hook output priority 0; oifname "edge" jump judge
    }
    chain through {
        type filter hook forward priority 0; oifname "edge" jump judge
    }
    chain judge {
        $*
        meta skgid $CONTROL_GID accept
        ip daddr { $PROXY, 192.0.2.9 } accept
        ip daddr $WEB tcp dport 80 accept
        reject
    }
}
END
}

open_routes() {
    nft delete table inet company 2>/dev/null || true
}

# proxy_was_asked HOST:PORT
proxy_was_asked() {
    file_has "$PROXY_LOG" "CONNECT $1 HTTP/1.1"
}
