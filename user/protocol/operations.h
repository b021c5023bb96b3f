/* All that can be asked of the monitor. monitor/table.c and monitor/client_table.c say who may ask
 * for each operation, and when. Each group below names the header that describes its messages.
 * There, the request comes first, and the reply follows "->". */
#pragma once

#include <stdint.h>

/* Who is at the other end of a line. The monitor decides that when it makes the line. */
enum role {
    ROLE_STRANGER = 1 << 0,   /* has connected, and has not said hello */
    ROLE_CLIENT = 1 << 1,     /* a member's own process, or root's */
    ROLE_SUPERVISOR = 1 << 2, /* may claim one session */
    ROLE_ISSUER = 1 << 3,     /* issues or revokes one of that session's credentials */
    ROLE_TRACKER = 1 << 4,    /* follows that session's workspace */
};

enum operation {
    /* Lines and workers: below. */
    OP_HELLO,
    OP_ACT_FOR,
    OP_NARROW,
    OP_OPEN_LINE,
    OP_START_WORKER,
    OP_SIGNAL_WORKER,
    OP_RECOVER,

    /* Stored things: protocol/store.h */
    OP_FIND_SESSION,
    OP_LIST_SESSIONS,
    OP_SESSION_STATE,
    OP_IS_SERVING,
    OP_OPEN_KEPT,
    OP_OPEN_SESSIONS,
    OP_MOVE_CURSOR,
    OP_CHECK_ENDED,
    OP_REMOVE_SESSION,
    OP_LIST_WAITING,
    OP_ENTER_WAITING,
    OP_LEAVE_WAITING,
    OP_LIST_HOMES,
    OP_READ_HOME,
    OP_REMOVE_HOME,
    OP_REACH_SESSION,
    OP_FORGET_SHELL,
    OP_CHANGE_SESSION,
    OP_READ_SETTING,
    OP_OPEN_PASSWORD,
    OP_READ_LEDGER,
    OP_READ_FORWARDER,

    /* The workspace: protocol/workspace.h */
    OP_OPEN_CHANGES,
    OP_HAS_UNAPPLIED,
    OP_OPEN_ENTRY,
    OP_READ_MARKS,
    OP_READ_ORIGIN,
    OP_SET_MARK,
    OP_LINK_IN,
    OP_LINK_OUT,
    OP_MAKE_CHANGES,
    OP_FIND_CHANGES,
    OP_END_CHANGES,
    OP_OPEN_ROOT,
    OP_MIRROR,
    OP_MOUNT_ROOT,
    OP_OPEN_HOST,
    OP_HIDE,
    OP_REFRESH,
    OP_PAUSE,
    OP_WATCH_WRITES,
    OP_LIST_WATCHED,
    OP_MEASURE,

    /* A session's life: protocol/session.h */
    OP_LIMIT_USERS,
    OP_CLAIM,
    OP_ADOPT,
    OP_DESCRIBE,
    OP_OPEN_GROUP,
    OP_OPEN_TARGET,
    OP_LISTEN,
    OP_COUNT_DISK,
    OP_GIVE_UP_ROOT,
    OP_POST_SENTRY,
    OP_SUMMON_FORWARDER,
    OP_INTERRUPT_JOB,
    OP_EMPTY,
    OP_LOWER,
    OP_RELEASE,
    OP_DOCTOR,

    /* Its network: protocol/network.h */
    OP_OPEN_RING,
    OP_COLLECT,
    OP_FIND_ASKER,
    OP_ADD_LOSSES,
    OP_GUARD_RESOLVER,
    OP_CHANGE_RULES,
    OP_RAISE_NETWORK,
    OP_OPEN_BROKER,
    OP_OPEN_RELAY,
    OP_OPEN_OWN_SOCKET,
    OP_REJUDGE,
    OP_LIST_CONNECTIONS,
    OP_RESET,
    OP_CHECK_UNWRITTEN,
    OP_OPEN_TARGET_SOCKET,

    /* Its place and its programs: protocol/place.h */
    OP_OPEN_PLACE,
    OP_EXPOSE,
    OP_ADD_ENTRY,
    OP_LIST_ENTRIES,
    OP_KEEP_HOME,
    OP_MOUNT_HOME,
    OP_CHECK_HOME,
    OP_DECLARE,
    OP_BUILD,
    OP_AWAIT_INIT,
    OP_GO,
    OP_OPEN_JOB,
    OP_KILL_JOB,
    OP_FIND_PROGRAM,
    OP_ALLOW_PROGRAM,
    OP_WITHDRAW_PROGRAM,

    /* Credentials and keys: protocol/secrets.h */
    OP_OPEN_CREDENTIALS,
    OP_RESUME_CREDENTIALS,
    OP_DRAFT_CREDENTIAL,
    OP_PUBLISH_CREDENTIAL,
    OP_EMPTY_CREDENTIAL,
    OP_NEXT_OPEN,
    OP_ANSWER_OPEN,
    OP_SETTLE_CREDENTIALS,
    OP_END_GATE,
    OP_MARK_MOUNTS,
    OP_MARK_CLOSES,
    OP_SIGN_TOKEN,
    OP_SEAL,
    OP_LIST_TOKEN_KEYS,
    OP_LIST_SEAL_KEYS,

    /* Helpers: protocol/helpers.h */
    OP_START_HELPER,
    OP_START_COMMAND,
    OP_CHECK_SIGNATURE,

    OP_COUNT
};

/* OP_HELLO               A member's first message, with a pidfd of its process. No reply.
 * OP_ACT_FOR             Root's first message: struct caller_ids. No reply.
 * OP_NARROW              struct narrowing; text: the one session that stays in reach, or "" for
 *                        all. Root's line, and each made from it, then has only those operations.
 *                        No reply.
 * OP_OPEN_LINE           a uint32_t, the role -> the line
 * OP_START_WORKER        descriptors: stdin, stdout, stderr, and a file that holds the request
 *                        (service/wire.h). No reply: from here on the client gets struct
 *                        wire_news.
 * OP_SIGNAL_WORKER       struct passed_signal. No reply.
 * OP_RECOVER             text: "", to recover the caller's crashed sessions. Root may give a
 *                        session's id instead, to recover those of its owner.
 *                        -> if there are any, a pipe with the recovery's reports
 * (protocol/launch.h)
 */

struct caller_ids {
    uint32_t uid;
    uint32_t gid;
};

struct narrowing {
    uint8_t kept[OP_COUNT];
};

struct passed_signal {
    int32_t signal;
    int32_t code; /* si_code */
};
