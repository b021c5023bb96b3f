#!/usr/bin/env bats
# The manual's recipe for AWS, with a real SDK and a stand-in for the service.

load helpers
load origin

setup() {
    common_setup
    SEEN=$TEST_DIR/seen
}

@test "a running botocore signs with the renewed keys" {
    /usr/bin/python3 -c 'import botocore' || skip 'botocore is not installed; run tools/setup check'
    origin
    install -d -m 777 "$TEST_DIR/bin"
    install /dev/stdin "$TEST_DIR/bin/aws" <<END
#!/bin/sh
echo >>$TEST_DIR/bin/count
echo '{"Version": 1, "AccessKeyId": "KEY'\$(wc -l <$TEST_DIR/bin/count)'", "SecretAccessKey": "not-a-real-secret"}'
END
    sed -n '/^# aws.yaml/,/^```/p' "$REPO/docs/issuers.md" | sed '$d' >"$POLICY"
    echo '    ttl: 4s' >>"$POLICY"
    grep -q 'AWS_EC2_METADATA_DISABLED: "true"' "$POLICY"

    PATH=$TEST_DIR/bin:$PATH start_session --allow-net api.lab.test:9443 --allow-exec /usr/bin/python3 -- /usr/bin/python3 -c '
import time, botocore.session
client = botocore.session.Session().create_client(
    "s3", "us-east-1", endpoint_url="https://api.lab.test:9443", verify="/etc/ssl/certs/ca-certificates.crt")
while client.get_object(Bucket="v1", Key="plain")["Body"].read() == b"served\n":
    time.sleep(0.2)'
    local supervisor=$!
    wait_until -t 60 signed_with_keys 2
    stop "$supervisor"
    refute_event verdict=deny
}

# signed_with_keys COUNT: at least so many different ones.
signed_with_keys() {
    (($(grep -o 'Credential=KEY[0-9]*' "$SEEN" | sort -u | wc -l) >= $1))
}
