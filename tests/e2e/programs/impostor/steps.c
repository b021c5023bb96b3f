#include "steps.h"

#include "base/cleanup.h"
#include "plan/resolve.h"
#include "protocol/helpers.h"
#include "protocol/keygen.h"
#include "protocol/network.h"
#include "protocol/place.h"
#include "protocol/secrets.h"
#include "protocol/session.h"
#include "protocol/store.h"
#include "protocol/workspace.h"
#include "walls/grant.h"

#include <cordon/decision.h>
#include <fcntl.h>
#include <signal.h>

#define CLIENT(op)      #op, OP_##op, ROLE_CLIENT
#define SUPERVISOR(op)  #op, OP_##op, ROLE_SUPERVISOR
#define ISSUER(op)      #op, OP_##op, ROLE_ISSUER
#define TRACKER(op)     #op, OP_##op, ROLE_TRACKER
#define DATA(type, ...) .data = &(type){__VA_ARGS__}, .size = sizeof(type)
#define NUMBER(value)   DATA(uint32_t, value)

#define UP      "../../../../../../../../../../../.."
#define CHANGED "workspace/upper/file"
#define LINE                                                                                       \
    "{\"v\":1,\"seq\":1,\"time\":\"2027-01-01T00:00:00Z\",\"session\":\"%c\",\"type\":\"seal\","

/* clang-format off */
const struct step steps[] = {
    {CLIENT(HELLO), NEEDED | ADVANCES | SILENT | AIMED, .fds = "p"},
    {CLIENT(OPEN_LINE), AIMED | CLIENTS_ONLY, NUMBER(ROLE_CLIENT), .hostile_role = ROLE_ISSUER},
    {CLIENT(RECOVER), AIMED, BY_LEAK, .texts = "|", .hostile = "%l|", .sign = "%l"},
    {CLIENT(FIND_SESSION), AIMED, NUMBER(0), .texts = "%l|"},
    {CLIENT(LIST_SESSIONS), AIMED, BY_SIGN, NUMBER(1), .sign = "%l"},
    {CLIENT(SESSION_STATE), AIMED, BY_OWNER, .texts = "%l|"},
    /* Any member may check any token, and so learn whether its session runs. */
    {CLIENT(IS_SERVING), 0, BY_ONE, .texts = "%l|"},
    {CLIENT(OPEN_KEPT), AIMED, .texts = "%e|"},
    {CLIENT(OPEN_KEPT), AIMED, .texts = "%e|", .hostile = UP "%d|"},
    {CLIENT(OPEN_SESSIONS), .flags = 0},
    {CLIENT(MOVE_CURSOR), AIMED, DATA(uint64_t, 1), .texts = "%e|mine|"},
    {CLIENT(LIST_HOMES), AIMED, BY_SIGN, .sign = "%h"},
    {CLIENT(READ_HOME), AIMED, .texts = "%h|"},
    {CLIENT(REMOVE_HOME), AIMED, .texts = "%h|"},
    {CLIENT(REACH_SESSION), AIMED, NUMBER(WAY_COMMANDS), .texts = "%l|"},
    {CLIENT(REACH_SESSION), AIMED, NUMBER(WAY_SHELL_LISTENER), .texts = "%l|"},
    {CLIENT(FORGET_SHELL), AIMED, BY_FILES, .texts = "%l|"},
    {CLIENT(CHANGE_SESSION), AIMED, DATA(struct grant_order, .kind = GRANT_ASKS), .texts = "%l|"},
    {CLIENT(HAS_UNAPPLIED), AIMED, BY_ONE, .texts = "%e|"},
    {CLIENT(OPEN_CHANGES), NEEDED | AIMED, .texts = "%e|"},
    {CLIENT(OPEN_ENTRY), AIMED, NUMBER(O_RDONLY), .texts = CHANGED "|", .hostile = "|", .fds = "l"},
    {CLIENT(OPEN_ENTRY), AIMED | OWN_FDS, NUMBER(O_PATH), .texts = CHANGED "|", .hostile = "%d/secret.yaml|", .fds = "l"},
    {CLIENT(READ_MARKS), AIMED, .texts = "|", .fds = "u"},
    {CLIENT(READ_ORIGIN), AIMED, .texts = CHANGED "|", .hostile = "secret.yaml|", .fds = "lw"},
    {CLIENT(SET_MARK), AIMED, NUMBER(MARK_MERGED), .fds = "u"},
    {CLIENT(LINK_IN), AIMED, .texts = "workspace/linked|", .hostile = UP "%w/planted|", .fds = "f"},
    {CLIENT(LINK_OUT), AIMED, .texts = CHANGED "|", .hostile = UP "%d/secret.yaml|"},
    {CLIENT(LIST_TOKEN_KEYS), .flags = 0},
    {CLIENT(LIST_SEAL_KEYS), .flags = 0},
    {CLIENT(CHECK_SIGNATURE), 0, NUMBER(KEYGEN_FIND_KEY), .texts = "|", .fds = "nnnn"},
    {CLIENT(SIGNAL_WORKER), SILENT, DATA(struct passed_signal, SIGINT, 0)},
    /* Its control is the start of each supervisor below. */
    {CLIENT(START_WORKER), SILENT, .fds = "nnnn"},

    {SUPERVISOR(ACT_FOR), ROOTS | SILENT, DATA(struct caller_ids, 0, 0)},
    {SUPERVISOR(NARROW), ROOTS | SILENT, DATA(struct narrowing, {0}), .texts = "|"},
    {SUPERVISOR(LIMIT_USERS), NEEDED | SILENT, DATA(struct user_limits, .sessions = 256, .processes = 8192)},
    {SUPERVISOR(OPEN_LINE), AIMED, NUMBER(ROLE_ISSUER), .hostile_role = ROLE_SUPERVISOR},
    {SUPERVISOR(ADOPT), ROOTS, .texts = "%l||"},
    {SUPERVISOR(INTERRUPT_JOB), .flags = ROOTS},
    {SUPERVISOR(CHECK_ENDED), AIMED, .texts = "%e|"},
    {SUPERVISOR(REMOVE_SESSION), AIMED, .texts = "%r||"},
    {SUPERVISOR(READ_SETTING), AIMED, .texts = "%s/config.yaml|", .hostile = "%s/" UP "%d/secret.yaml|"},
    {SUPERVISOR(OPEN_PASSWORD), AIMED, .texts = "%s/proxy.password|", .hostile = "%s/config.yaml|"},
    {SUPERVISOR(READ_LEDGER), .flags = ADMITTED},
    {SUPERVISOR(READ_FORWARDER), AIMED, BY_LEAK, .texts = "sink|", .hostile = UP "%d/secret|", .sign = "root's"},
    {SUPERVISOR(DOCTOR), .flags = 0},
    {SUPERVISOR(CLAIM), NEEDED | ADVANCES | ALONE | AIMED, BY_LEAK, NUMBER(0), .texts = "|||", .hostile = "||0123456789ab|", .sign = "0123456789ab"},

    {SUPERVISOR(DESCRIBE), .flags = 0},
    {SUPERVISOR(COUNT_DISK), 0, NUMBER(0)},
    {SUPERVISOR(SUMMON_FORWARDER), .flags = 0},
    {SUPERVISOR(SEAL), AIMED, .data = LINE},
    {SUPERVISOR(END_GATE), .flags = ROOTS},
    {SUPERVISOR(OPEN_TARGET), ROOTS, DATA(struct target_request, 0), .texts = "/no such group||", .fds = "nnn"},
    {ISSUER(START_HELPER), 0, NUMBER(HELPER_ISSUER), .fds = "nn"},
    {ISSUER(START_COMMAND), AIMED, DATA(struct command_request, .arguments = 1), .texts = "/bin/true|", .fds = "nn"},
    {SUPERVISOR(OPEN_GROUP), NEEDED | ADVANCES, DATA(struct group_request, .processes = 16, .engine = ENGINE_CHOICE_LANDLOCK)},

    {SUPERVISOR(LIST_WAITING), AIMED, BY_SIGN, .texts = "%w|", .sign = "%e"},
    {SUPERVISOR(ENTER_WAITING), AIMED, .texts = "%w|%c|"},
    {SUPERVISOR(LEAVE_WAITING), AIMED, BY_FILES, .texts = "%w|%e|"},
    {SUPERVISOR(OPEN_HOST), ADMITTED | AIMED, NUMBER(0)},
    {SUPERVISOR(RESUME_CREDENTIALS), ROOTS, DATA(struct credentials_wanted, 0)},
    {SUPERVISOR(MARK_MOUNTS), ROOTS, DATA(uint64_t, 1), .texts = "/|", .fds = "n"},
    {SUPERVISOR(MARK_CLOSES), ROOTS, .fds = "nn"},
    {SUPERVISOR(OPEN_RING), .flags = NEEDED},
    {SUPERVISOR(COLLECT), 0, NUMBER(0)},
    {SUPERVISOR(FIND_ASKER), 0, DATA(struct asker_key, 0)},
    {SUPERVISOR(ADD_LOSSES), 0, DATA(uint64_t, 0)},
    {SUPERVISOR(GUARD_RESOLVER), 0, NUMBER(SOCK_DGRAM), .fds = "s"},
    {SUPERVISOR(CHANGE_RULES), AIMED, DATA(struct rule_entry, ENTRY_PUT, 0, {PREFIX_PORT, .table = TABLE_LISTEN})},
    {SUPERVISOR(RAISE_NETWORK), NEEDED, DATA(struct network_request, 0)},
    {SUPERVISOR(OPEN_BROKER), 0, DATA(uint16_t, 7001)},
    {SUPERVISOR(OPEN_RELAY), 0, DATA(uint16_t, 7001)},
    {SUPERVISOR(OPEN_OWN_SOCKET), .flags = 0},
    {SUPERVISOR(REJUDGE), .flags = 0},
    {SUPERVISOR(LIST_CONNECTIONS), .flags = 0},
    {SUPERVISOR(RESET), AIMED | ADMITTED, BY_LISTENER, DATA(struct connection, .family = AF_INET)},
    {SUPERVISOR(LISTEN), 0, NUMBER(SOCKET_COMMANDS)},
    {SUPERVISOR(OPEN_PLACE), NEEDED | AIMED, DATA(struct place_request, 1 << 20, .workspace = 1), .texts = "/home/user|", .hostile = "/tmp/../proc|"},
    {SUPERVISOR(EXPOSE), AIMED, BY_ZERO, NUMBER(EXPOSURE_READ), .texts = "/shown|%d|"},
    {SUPERVISOR(ADD_ENTRY), AIMED, NUMBER(LAYOUT_FILE), .texts = "/etc/added|text|", .hostile = "/proc/1/uid_map|text|"},
    {SUPERVISOR(LIST_ENTRIES), .flags = 0},
    {SUPERVISOR(KEEP_HOME), NEEDED, DATA(uint64_t, 0), .texts = "name||{\"version\":1,|"},
    {SUPERVISOR(MOUNT_HOME), AIMED, .texts = "/home/user/kept||", .hostile = "/home/user/kept|" UP "%d|"},
    {SUPERVISOR(DECLARE), 0, NUMBER(0), .texts = "/usr/bin/true|"},
    {SUPERVISOR(MAKE_CHANGES), NEEDED, NUMBER(CHANGES_FOR_WRITES)},
    {SUPERVISOR(OPEN_ROOT), NEEDED | AIMED, DATA(struct root_request, 0), .texts = "%d|"},
    {SUPERVISOR(MIRROR), AIMED, NUMBER(0), .texts = "|", .fds = "u"},
    {SUPERVISOR(MOUNT_ROOT), NEEDED | AIMED, DATA(struct mount_request, 0, 1, 1), .texts = "hidden|", .hostile = UP "%d/planted|"},
    {SUPERVISOR(OPEN_CREDENTIALS), NEEDED, DATA(struct credentials_wanted, .count = 1)},
    {SUPERVISOR(DRAFT_CREDENTIAL), NEEDED, DATA(struct credential_draft, 0)},
    {SUPERVISOR(PUBLISH_CREDENTIAL), AIMED, DATA(struct credential_term, 0), .texts = "key|", .hostile = "%d/planted|"},
    {SUPERVISOR(EMPTY_CREDENTIAL), ADMITTED | AIMED, .fds = "f"},
    {ISSUER(SIGN_TOKEN), AIMED, BY_TOKEN, DATA(struct token_times, 0), .texts = "cordon|a||p|", .hostile = "cordon|a\",\"uid\":%u,\"b\":\"||p\\\",\"uid\":%u}|"},
    {SUPERVISOR(BUILD), NEEDED | ADVANCES | AIMED, DATA(struct build_request, .exec_any = 1), .texts = "user|/home/user||/bin|/|", .hostile = "root|%d|"},

    {SUPERVISOR(AWAIT_INIT), .flags = NEEDED},
    {SUPERVISOR(GO), .flags = NEEDED | ADVANCES},

    {SUPERVISOR(GIVE_UP_ROOT), .flags = ROOTS},
    {SUPERVISOR(OPEN_TARGET_SOCKET), ROOTS, DATA(struct socket_kind, AF_INET, SOCK_STREAM)},
    {SUPERVISOR(CHECK_UNWRITTEN), ROOTS, .fds = "n"},
    {SUPERVISOR(OPEN_JOB), NEEDED, NUMBER(1)},
    {SUPERVISOR(KILL_JOB), 0, NUMBER(1)},
    {SUPERVISOR(CHECK_HOME), 0, DATA(struct measure_request, 0)},
    /* These three are for bpf-lsm. */
    {SUPERVISOR(FIND_PROGRAM), ADMITTED, NUMBER(1), .texts = "/usr/bin/true|"},
    {SUPERVISOR(ALLOW_PROGRAM), ADMITTED, NUMBER(0)},
    {SUPERVISOR(WITHDRAW_PROGRAM), ADMITTED, DATA(struct file_identity, 0)},
    {SUPERVISOR(NEXT_OPEN), .flags = 0},
    {SUPERVISOR(ANSWER_OPEN), SILENT, NUMBER(0)},
    {TRACKER(HIDE), AIMED, .texts = "more|", .hostile = UP "%d/planted|"},
    {TRACKER(REFRESH), 0, NUMBER(0)},
    {TRACKER(PAUSE), 0, NUMBER(0)},
    {TRACKER(WATCH_WRITES), 0, NUMBER(1)},
    {TRACKER(LIST_WATCHED), 0, NUMBER(0)},
    {TRACKER(MEASURE), 0, DATA(struct measure_request, 1 << 20, 0, 1)},
    {SUPERVISOR(EMPTY), .flags = NEEDED | ADVANCES},

    {SUPERVISOR(LOWER), .flags = ROOTS},
    {SUPERVISOR(POST_SENTRY), ROOTS, DATA(uint64_t, 0)},
    {SUPERVISOR(FIND_CHANGES), .flags = 0},
    {SUPERVISOR(END_CHANGES), NEEDED, NUMBER(0)},
    {SUPERVISOR(SETTLE_CREDENTIALS), .flags = 0},
    {SUPERVISOR(RELEASE), NEEDED | ADVANCES, NUMBER(1)},

    {SUPERVISOR(OPEN_KEPT), AIMED, .texts = "%e|"},
};
/* clang-format on */

const size_t step_count = ARRAY_SIZE(steps);
