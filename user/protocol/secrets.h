/* The operations on a session's credentials, and those that use the host's private keys. A "handle"
 * is a file that says how to revoke a credential. The "gate" is the fanotify group that guards the
 * files where there is no BPF LSM.
 *
 * OP_OPEN_CREDENTIALS    struct credentials_wanted. It comes before OP_BUILD, unless the session
 *                        is a container's.
 *                        -> descriptors: enum credentials_fd
 * OP_RESUME_CREDENTIALS  The same for a container whose supervisor is gone; descriptor: a writable
 *                        mount of the files' ramfs, if there still is one.
 * OP_DRAFT_CREDENTIAL    struct credential_draft
 *                        -> an empty file without a name, open for writing. It is guarded, and
 *                        nobody can open it yet.
 * OP_PUBLISH_CREDENTIAL  struct credential_term; text: a name for the credential's last draft
 *                        -> an O_PATH descriptor of the file
 * OP_EMPTY_CREDENTIAL    descriptor: a file that an earlier supervisor published. Empties it.
 * OP_NEXT_OPEN           -> 0 if no open waits at the gate. Otherwise 1, struct waiting_open, and
 *                        a text: the program's path, or "" if that is unknown.
 * OP_ANSWER_OPEN         a uint32_t, 0 to refuse that open. No reply. A process outside the
 *                        session is refused whatever the answer.
 * OP_SETTLE_CREDENTIALS  Removes the files, and unmounts the handles that the last call gave.
 *                        -> enum settling, and with SETTLING_MORE the next directory of handles
 * OP_END_GATE            Stops guarding a container's files with fanotify.
 *
 * OP_SIGN_TOKEN          struct token_times; texts: enum token_text -> the token
 * OP_SEAL                a line of the session's record, up to where its key goes. With no line it
 *                        only checks the key.
 *                        -> texts: the public key and the signature
 * OP_LIST_TOKEN_KEYS     -> the public keys, as a JSON array. Each is valid up to its `until`.
 * OP_LIST_SEAL_KEYS      -> the public keys, as seal_key_list() gives them
 */
#pragma once

#include <stdint.h>

struct credentials_wanted {
    uint32_t count;
    uint32_t revocable; /* the handles must outlive the supervisor */
    uint32_t brokered;  /* the broker's values need a place, beside the handles */
    uint32_t uid;       /* who owns a container's files */
    uint32_t gid;
};

enum credentials_fd {
    CREDENTIALS_HANDLES, /* a ramfs of the supervisor's own, if it needs one */
    CREDENTIALS_OPENS,   /* without BPF LSM: readable while an open waits at the gate */
    CREDENTIALS_MOUNT,   /* for a container: the files, read-only and attached nowhere */
    CREDENTIALS_FDS,
};

struct credential_draft {
    uint32_t index;  /* into the policy's credentials */
    uint32_t shared; /* any user of a container may read it */
};

struct credential_term {
    uint64_t index;
    uint64_t deadline; /* on clock_boot() */
    uint64_t expires;  /* on clock_wall(), or 0; it becomes the file's time of last access */
};

struct waiting_open {
    uint64_t inode;
    uint32_t pid;
    uint32_t member; /* the process is in the session's cgroup */
};

enum settling {
    SETTLING_DONE,
    SETTLING_MORE,
    SETTLING_LOST, /* done, but the handles were mounted in another mount namespace */
};

/* In seconds since the epoch. */
struct token_times {
    uint64_t issued;
    uint64_t expires;
};

/* The claims that a policy chooses; the name and the value of each label follow them. The monitor
 * adds those that say whose the token is. */
enum token_text {
    TOKEN_ISSUER,
    TOKEN_AUDIENCE,
    TOKEN_SCOPE,
    TOKEN_POLICY,
    TOKEN_TEXTS,
};
