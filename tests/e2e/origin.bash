# A host behind the broker, origin.py, which logs each request to $SEEN. Set that in setup.

# origin [ADDRESS PORT]: without arguments, under TLS as api.lab.test:9443.
origin() {
    (($#)) || set -- "$WEB" 9443 "$LAB/server.pem" "$LAB/server.key"
    background in_internet python3 "$BATS_TEST_DIRNAME/origin.py" "$SEEN" "$@"
    wait_until test -e "$SEEN"
}

# seen [JQ OPTION...] FILTER
seen() {
    jq -rc "$@" "$SEEN"
}
