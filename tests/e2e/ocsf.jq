# What OCSF 1.8 demands of the classes and objects that cordon writes. Prints each thing that an
# event lacks.

def all_of($names): . as $object | $names[] | select($object[.] == null) | "no \(.)";
def one_of($names): select([.[$names[]] | values] == []) | "none of \($names)";
def within($name; check): .[$name] | values | check | "\($name): \(.)";

def endpoint: one_of(["ip", "hostname", "name", "uid"]);
def entity: one_of(["name", "uid"]);
def process: one_of(["pid", "uid"]), within("file"; all_of(["name", "type_id"]));

def of_class:
    if .class_uid == 1007 then all_of(["actor", "device", "process"])
    elif .class_uid == 3004 then all_of(["entity"])
    elif .class_uid == 4001 or .class_uid == 4003 then one_of(["src_endpoint", "dst_endpoint"])
    elif .class_uid == 4002 then one_of(["http_request", "http_response"])
    elif .class_uid == 6002 then all_of(["app"])
    elif .class_uid == 6003 then all_of(["actor", "api", "src_endpoint"]), within("api"; all_of(["operation"]))
    elif .class_uid == 0 then empty
    else "an unknown class" end;

"\(.metadata.uid): " + (
    all_of(["activity_id", "category_uid", "class_uid", "type_uid", "severity_id", "time", "metadata"]),
    (select(.type_uid != .class_uid * 100 + .activity_id) | "a wrong type_uid"),
    (select(.category_uid != (.class_uid / 1000 | floor)) | "a wrong category_uid"),
    (select(.time < 1e12 or .time > 1e13) | "a time that is not in milliseconds"),
    (select(.activity_id == 99) | all_of(["activity_name"])),
    of_class,
    within("metadata"; all_of(["version", "product"]), within("product"; entity),
        within("tags"; .[] | all_of(["name", "value"]))),
    within("device"; all_of(["type_id"]), endpoint),
    within("actor"; one_of(["process", "user", "session"]), within("process"; process),
        within("user"; entity)),
    within("process"; process),
    within("src_endpoint", "dst_endpoint"; endpoint),
    within("connection_info"; all_of(["direction_id"])),
    within("query"; all_of(["hostname"])),
    within("answers"; .[] | all_of(["rdata"])),
    within("http_request"; within("url"; one_of(["url_string", "path"])), within("http_method";
        select(IN("CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE") | not))),
    within("http_response"; all_of(["code"])),
    within("entity", "app", "policy"; entity)
)
