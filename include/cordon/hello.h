/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the server name in a TLS ClientHello (RFC 8446 4.1.2, RFC 6066 3), a byte at a time, so
 * that the hello may come in any number of packets and none is kept. It asks only for the bytes
 * that matter. The kernel runs it; it is here so that tests and the fuzzer run the same code.
 *
 * Whatever a server might read differently is unreadable: a hello in several records, a second
 * name, lengths that do not nest exactly, or a byte that no host name holds. */
#pragma once

#include <cordon/rules.h>

enum hello_state {
    HELLO_RECORD_TYPE,
    HELLO_RECORD_SIZE,
    HELLO_MESSAGE,
    HELLO_SESSION_ID,
    HELLO_CIPHERS,
    HELLO_COMPRESSION,
    HELLO_EXTENSIONS,
    HELLO_EXTENSION,
    HELLO_NAME_LIST,
    HELLO_NAME_ENTRY,
    HELLO_NAME,
    /* final */
    HELLO_NAMED,
    HELLO_NAMELESS,
    HELLO_UNREADABLE,
};

/* Starts zeroed. Offsets count from the start of the stream. */
struct hello {
    __u32 state;
    __u32 next;  /* the offset of the byte that hello_feed() takes */
    __u32 end;   /* of the record */
    __u32 field; /* the big-endian field that is being read, */
    __u32 got;   /* and how many of its bytes are there */
    __u32 left;  /* of the name's extension, then of the name */
    __u32 name_size;
    struct name_key name;
};

enum {
    TLS_HANDSHAKE_V3 = 0x1603,
    TLS_CLIENT_HELLO = 1,
    TLS_RECORD_MAX = 16384,
    TLS_VERSION_AND_RANDOM = 34,
    TLS_NAME_MAX = 253,
};

static inline __u32 hello_field_size(__u32 state)
{
    if (state == HELLO_MESSAGE || state == HELLO_EXTENSION)
        return 4;
    if (state == HELLO_NAME_ENTRY)
        return 3;
    return state == HELLO_SESSION_ID || state == HELLO_COMPRESSION || state == HELLO_NAME ? 1 : 2;
}

static inline __u32 hello_skip(struct hello *hello, __u32 size, __u32 then)
{
    hello->next += size;
    if (hello->next < hello->end)
        return then;
    /* Extensions are optional, and only they may end the message. */
    if (hello->next > hello->end || (then != HELLO_EXTENSION && then != HELLO_EXTENSIONS))
        return HELLO_UNREADABLE;
    return hello->name_size ? HELLO_NAMED : HELLO_NAMELESS;
}

static inline __u32 hello_take_letter(struct hello *hello, __u32 letter)
{
    const __u32 position = --hello->left;

    if (letter >= 'A' && letter <= 'Z')
        letter += 'a' - 'A';
    if (!(letter >= 'a' && letter <= 'z') && !(letter >= '0' && letter <= '9') && letter != '-' &&
        letter != '_' && letter != '.')
        return HELLO_UNREADABLE;
    if (position < NAME_KEY_SIZE)
        hello->name.reversed[position] = (__u8)letter;
    return hello_skip(hello, 0, position ? HELLO_NAME : HELLO_EXTENSION);
}

static inline __u32 hello_take_field(struct hello *hello, __u32 value)
{
    switch (hello->state) {
    case HELLO_RECORD_TYPE:
        hello->next += 1;
        return value == TLS_HANDSHAKE_V3 ? HELLO_RECORD_SIZE : HELLO_UNREADABLE;
    case HELLO_RECORD_SIZE:
        hello->end = hello->next + value;
        return value > TLS_RECORD_MAX ? HELLO_UNREADABLE : hello_skip(hello, 0, HELLO_MESSAGE);
    case HELLO_MESSAGE:
        if (value >> 24 != TLS_CLIENT_HELLO || hello->next + (value & 0xffffff) != hello->end)
            return HELLO_UNREADABLE;
        return hello_skip(hello, TLS_VERSION_AND_RANDOM, HELLO_SESSION_ID);
    case HELLO_SESSION_ID:
        return hello_skip(hello, value, HELLO_CIPHERS);
    case HELLO_CIPHERS:
        return hello_skip(hello, value, HELLO_COMPRESSION);
    case HELLO_COMPRESSION:
        return hello_skip(hello, value, HELLO_EXTENSIONS);
    case HELLO_EXTENSIONS:
        if (hello->next + value != hello->end)
            return HELLO_UNREADABLE;
        return hello_skip(hello, 0, HELLO_EXTENSION);
    case HELLO_EXTENSION:
        if (value >> 16 != 0)
            return hello_skip(hello, value & 0xffff, HELLO_EXTENSION);
        hello->left = value;
        return hello->name_size ? HELLO_UNREADABLE : hello_skip(hello, 0, HELLO_NAME_LIST);
    case HELLO_NAME_LIST:
        return value + 2 != hello->left ? HELLO_UNREADABLE : hello_skip(hello, 0, HELLO_NAME_ENTRY);
    case HELLO_NAME_ENTRY: /* type 0, and the size */
        if (value == 0 || value > TLS_NAME_MAX || value + 5 != hello->left)
            return HELLO_UNREADABLE;
        hello->left = hello->name_size = value;
        return hello_skip(hello, 0, HELLO_NAME);
    case HELLO_NAME:
        return hello_take_letter(hello, value);
    default:
        return HELLO_UNREADABLE;
    }
}

static inline void hello_feed(struct hello *hello, __u8 byte)
{
    const __u32 value = hello->field << 8 | byte;

    hello->next++;
    hello->field = value;
    if (++hello->got < hello_field_size(hello->state)) {
        if (hello->next == hello->end) /* the record ends inside a field */
            hello->state = HELLO_UNREADABLE;
        return;
    }
    hello->field = hello->got = 0;
    hello->state = hello_take_field(hello, value);
}
