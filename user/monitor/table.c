#include "monitor/table.h"

#include "monitor/client_table.h"
#include "monitor/credential_files.h"
#include "monitor/doctor.h"
#include "monitor/ending.h"
#include "monitor/gate.h"
#include "monitor/group.h"
#include "monitor/held.h"
#include "monitor/helpers.h"
#include "monitor/kept_home.h"
#include "monitor/lines.h"
#include "monitor/network.h"
#include "monitor/place.h"
#include "monitor/programs.h"
#include "monitor/sentry.h"
#include "monitor/signing.h"
#include "monitor/tracking.h"
#include "monitor/worker.h"
#include "monitor/workspace.h"
#include "protocol/helpers.h"
#include "protocol/network.h"
#include "protocol/place.h"
#include "protocol/secrets.h"
#include "protocol/session.h"
#include "protocol/workspace.h"

#include <cordon/decision.h>

#define SUPERVISOR  ROLE_SUPERVISOR
#define ONCE        .once = true
#define ROOT_ONLY   .root_only = true
#define AS_ROOT     .as_root = true
#define SILENT      .silent = true
#define ONE(type)   .size = sizeof(type)
#define MANY(type)  .size = sizeof(type), .array = true
#define TEXTS(many) .texts = (many)
#define FDS(many)   .fds = (many)

/* clang-format off */
static const struct operation_row rows[OP_COUNT] = {
    /* Lines and workers */
    [OP_HELLO]            = {worker_hello,          ROLE_STRANGER, PHASE_NONE,     ONCE, SILENT, FDS(1)},
    [OP_ACT_FOR]          = {lines_act_for,         SUPERVISOR,    PHASE_NONE,     ONCE, SILENT, ROOT_ONLY, ONE(struct caller_ids)},
    [OP_NARROW]           = {lines_narrow,          SUPERVISOR,    PHASE_NONE,     ONCE, SILENT, ROOT_ONLY, ONE(struct narrowing), TEXTS(1)},
    [OP_OPEN_LINE]        = {lines_open_line,       SUPERVISOR | ROLE_CLIENT, PHASE_ANY,      ONE(uint32_t)},
    [OP_START_WORKER]     = {worker_launch,          ROLE_CLIENT,   PHASE_NONE,     ONCE, SILENT, FDS(4)},
    [OP_SIGNAL_WORKER]    = {worker_signal,         ROLE_CLIENT,   PHASE_ANY,      SILENT, ONE(struct passed_signal)},

    /* A session's life */
    [OP_LIMIT_USERS]      = {held_limit_users,      SUPERVISOR,    PHASE_NONE,     ONCE, SILENT, ONE(struct user_limits)},
    [OP_CLAIM]            = {held_take_claim,       SUPERVISOR,    PHASE_NONE,     ONCE, ONE(uint32_t), TEXTS(3)},
    [OP_ADOPT]            = {held_adopt,            SUPERVISOR,    PHASE_NONE,     ONCE, ROOT_ONLY, TEXTS(2)},
    [OP_DESCRIBE]         = {held_describe,         SUPERVISOR, .phases = PHASE_HELD},
    [OP_OPEN_GROUP]       = {group_open,            SUPERVISOR,    PHASE_CLAIMED,  ONCE, ONE(struct group_request)},
    [OP_OPEN_TARGET]      = {group_open_target,     SUPERVISOR,    PHASE_CLAIMED,  ONCE, ROOT_ONLY, ONE(struct target_request), TEXTS(2)},
    [OP_LISTEN]           = {group_listen,          SUPERVISOR,    PHASE_WALLED,   ONE(uint32_t)},
    [OP_COUNT_DISK]       = {place_count_disk,      SUPERVISOR,    PHASE_HELD,     ONE(uint32_t)},
    [OP_GIVE_UP_ROOT]     = {held_give_up_root,     SUPERVISOR,    PHASE_RUNNING,  ONCE, ROOT_ONLY},
    [OP_POST_SENTRY]      = {sentry_post,           SUPERVISOR,    PHASE_ANY,      ROOT_ONLY, ONE(uint64_t)},
    [OP_INTERRUPT_JOB]    = {held_interrupt_job,    SUPERVISOR,    PHASE_ANY,      ONCE, ROOT_ONLY},
    [OP_EMPTY]            = {ending_empty,          SUPERVISOR, .phases = PHASE_HELD},
    [OP_LOWER]            = {group_lower,           SUPERVISOR,    PHASE_ENDED,    ROOT_ONLY},
    [OP_RELEASE]          = {ending_release,        SUPERVISOR,    PHASE_ENDED,    ONE(uint32_t)},
    [OP_DOCTOR]           = {doctor_try_host,       SUPERVISOR,    PHASE_NONE,     ONCE},

    /* Its network */
    [OP_OPEN_RING]        = {network_open_ring,     SUPERVISOR,    PHASE_PLANNING | PHASE_BUILDING | PHASE_ENDED, ONCE},
    [OP_COLLECT]          = {network_collect,       SUPERVISOR,    PHASE_WALLED | PHASE_ENDED, MANY(uint32_t)},
    [OP_FIND_ASKER]       = {network_find_asker,    SUPERVISOR,    PHASE_WALLED | PHASE_ENDED, ONE(struct asker_key)},
    [OP_ADD_LOSSES]       = {network_add_losses,    SUPERVISOR,    PHASE_WALLED | PHASE_ENDED, ONE(uint64_t)},
    [OP_GUARD_RESOLVER]   = {network_guard_listener, SUPERVISOR,   PHASE_WALLED,   ONE(uint32_t), FDS(1)},
    [OP_CHANGE_RULES]     = {network_change_rules,  SUPERVISOR,    PHASE_WALLED | PHASE_ENDED, MANY(struct rule_entry), TEXTS(ANY_NUMBER)},
    [OP_RAISE_NETWORK]    = {network_raise_wall,    SUPERVISOR,    PHASE_PLANNING | PHASE_BUILDING, ONCE, ONE(struct network_request)},
    [OP_OPEN_BROKER]      = {network_listen_for_broker, SUPERVISOR, PHASE_WALLED,  ONCE, MANY(uint16_t)},
    [OP_OPEN_RELAY]       = {network_listen_for_relay, SUPERVISOR, PHASE_WALLED,   ONCE, MANY(uint16_t)},
    [OP_OPEN_OWN_SOCKET]  = {network_give_own_socket,   SUPERVISOR, PHASE_WALLED,  ONCE},
    [OP_REJUDGE]          = {network_judge_again,   SUPERVISOR, .phases = PHASE_WALLED | PHASE_ENDED},
    [OP_LIST_CONNECTIONS] = {network_list,          SUPERVISOR, .phases = PHASE_WALLED},
    [OP_RESET]            = {network_reset,         SUPERVISOR,    PHASE_WALLED,   MANY(struct connection)},
    [OP_OPEN_TARGET_SOCKET] = {network_give_target_socket, SUPERVISOR, PHASE_RUNNING, ROOT_ONLY, ONE(struct socket_kind)},
    [OP_CHECK_UNWRITTEN]  = {network_check_unwritten, SUPERVISOR,  PHASE_RUNNING,  ROOT_ONLY, FDS(1)},

    /* Its place and its programs */
    [OP_OPEN_PLACE]       = {place_open,            SUPERVISOR,    PHASE_PLANNING, ONCE, ONE(struct place_request), TEXTS(1)},
    [OP_EXPOSE]           = {place_expose,          SUPERVISOR,    PHASE_PLANNING, ONCE, MANY(uint32_t), TEXTS(ANY_NUMBER)},
    [OP_ADD_ENTRY]        = {place_add_entry,       SUPERVISOR,    PHASE_PLANNING, ONE(uint32_t), TEXTS(2)},
    [OP_LIST_ENTRIES]     = {place_list_entries,    SUPERVISOR, .phases = PHASE_PLANNING},
    [OP_KEEP_HOME]        = {kept_home_open,        SUPERVISOR,    PHASE_PLANNING, ONCE, ONE(uint64_t), TEXTS(3)},
    [OP_MOUNT_HOME]       = {kept_home_mount,       SUPERVISOR,    PHASE_PLANNING, TEXTS(2)},
    [OP_CHECK_HOME]       = {kept_home_check,       SUPERVISOR,    PHASE_RUNNING,  ONE(struct measure_request)},
    [OP_DECLARE]          = {place_declare,         SUPERVISOR,    PHASE_PLANNING, ONCE, MANY(uint32_t), TEXTS(ANY_NUMBER)},
    [OP_BUILD]            = {place_build,           SUPERVISOR,    PHASE_PLANNING, ONCE, ONE(struct build_request), TEXTS(ANY_NUMBER)},
    [OP_AWAIT_INIT]       = {place_await_init,      SUPERVISOR,    PHASE_BUILDING, ONCE},
    [OP_GO]               = {programs_go,           SUPERVISOR,    PHASE_BUILDING, ONCE},
    [OP_OPEN_JOB]         = {group_open_job,        SUPERVISOR,    PHASE_RUNNING,  ONE(uint32_t)},
    [OP_KILL_JOB]         = {group_kill_job,        SUPERVISOR,    PHASE_RUNNING,  ONE(uint32_t)},
    [OP_FIND_PROGRAM]     = {programs_look_up,         SUPERVISOR,    PHASE_RUNNING,  ONE(uint32_t), TEXTS(1)},
    [OP_ALLOW_PROGRAM]    = {programs_allow,        SUPERVISOR,    PHASE_RUNNING,  ONE(uint32_t)},
    [OP_WITHDRAW_PROGRAM] = {programs_withdraw,     SUPERVISOR,    PHASE_RUNNING,  ONE(struct file_identity)},

    /* Its workspace */
    [OP_MAKE_CHANGES] = {workspace_serve_make, ROLE_SUPERVISOR, PHASE_HELD, .size = sizeof(uint32_t)},
    [OP_FIND_CHANGES] = {workspace_serve_find, ROLE_SUPERVISOR, .phases = PHASE_HELD},
    [OP_END_CHANGES] = {workspace_serve_end, ROLE_SUPERVISOR, PHASE_CLAIMED | PHASE_PLANNING | PHASE_ENDED, .size = sizeof(uint32_t)},
    [OP_OPEN_ROOT] = {workspace_serve_open_root, ROLE_SUPERVISOR, PHASE_PLANNING, .size = sizeof(struct root_request), .texts = 1},
    [OP_MIRROR] = {workspace_serve_mirror, ROLE_SUPERVISOR, PHASE_PLANNING, .size = sizeof(uint32_t), .texts = 1, .fds = 1},
    [OP_MOUNT_ROOT] = {workspace_serve_mount_root, ROLE_SUPERVISOR, PHASE_PLANNING, .size = sizeof(struct mount_request), .texts = ANY_NUMBER},
    [OP_OPEN_HOST] = {workspace_serve_open_host, ROLE_SUPERVISOR | ROLE_TRACKER, PHASE_HELD, .size = sizeof(uint32_t)},
    [OP_HIDE] = {workspace_serve_hide, ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .texts = ANY_NUMBER},
    [OP_REFRESH] = {tracking_refresh, ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .size = sizeof(uint32_t)},
    [OP_PAUSE] = {tracking_pause, ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .size = sizeof(uint32_t)},
    [OP_WATCH_WRITES] = {tracking_watch_writes, ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .size = sizeof(uint32_t)},
    [OP_LIST_WATCHED] = {tracking_list_watched, ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .size = sizeof(uint32_t)},
    [OP_MEASURE] = {tracking_measure, ROLE_SUPERVISOR | ROLE_TRACKER, PHASE_RUNNING | PHASE_ENDED, .size = sizeof(struct measure_request)},

    /* Its credentials, and the keys */
    [OP_OPEN_CREDENTIALS] = {credential_files_open, SUPERVISOR,    PHASE_WALLED,   ONCE, AS_ROOT, ONE(struct credentials_wanted)},
    [OP_RESUME_CREDENTIALS] = {credential_files_resume, SUPERVISOR, PHASE_WALLED,  ONCE, ROOT_ONLY, AS_ROOT, ONE(struct credentials_wanted)},
    [OP_DRAFT_CREDENTIAL] = {credential_files_draft, SUPERVISOR,   PHASE_WALLED,   ONE(struct credential_draft)},
    [OP_PUBLISH_CREDENTIAL] = {credential_files_publish, SUPERVISOR, PHASE_WALLED, ONE(struct credential_term), TEXTS(1)},
    [OP_EMPTY_CREDENTIAL] = {credential_files_empty, SUPERVISOR,   PHASE_WALLED | PHASE_ENDED, FDS(1)},
    [OP_NEXT_OPEN]        = {gate_next_open,        SUPERVISOR, .phases = PHASE_WALLED | PHASE_ENDED},
    [OP_ANSWER_OPEN]      = {gate_answer_open,      SUPERVISOR,    PHASE_WALLED | PHASE_ENDED, SILENT, ONE(uint32_t)},
    [OP_SETTLE_CREDENTIALS] = {credential_files_settle, SUPERVISOR, .phases = PHASE_HELD},
    [OP_END_GATE]         = {gate_end,              SUPERVISOR,    PHASE_HELD,     ROOT_ONLY},
    [OP_MARK_MOUNTS]      = {gate_mark_mounts,      SUPERVISOR,    PHASE_WALLED,   ROOT_ONLY, MANY(uint64_t), TEXTS(ANY_NUMBER), FDS(1)},
    [OP_MARK_CLOSES]      = {gate_mark_closes,      SUPERVISOR,    PHASE_WALLED,   ROOT_ONLY, FDS(2)},
    [OP_SIGN_TOKEN]       = {signing_make_token,    SUPERVISOR | ROLE_ISSUER, PHASE_WALLED, ONE(struct token_times), TEXTS(ANY_NUMBER)},
    [OP_SEAL]             = {signing_seal_line,     SUPERVISOR,    PHASE_HELD,     MANY(char)},

    [OP_START_HELPER] = {helpers_start, ROLE_SUPERVISOR | ROLE_ISSUER, PHASE_ANY, .size = sizeof(uint32_t)},
    [OP_START_COMMAND] = {helpers_start_command, ROLE_SUPERVISOR | ROLE_ISSUER, PHASE_HELD, AS_ROOT, .size = sizeof(uint32_t), .array = true, .texts = ANY_NUMBER, .fds = 2},
    [OP_CHECK_SIGNATURE] = {helpers_check_signature, ROLE_CLIENT | ROLE_SUPERVISOR, PHASE_ANY, .size = sizeof(uint32_t), .texts = 1, .fds = 4},
};
/* clang-format on */

const struct operation_row *operation_find(int32_t operation)
{
    return operation >= 0 && operation < OP_COUNT && rows[operation].serve
               ? &rows[operation]
               : client_table_find(operation);
}
