#include "resolver/query.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    FLAG_CHECKING_DISABLED = 0x0010,
    FLAG_RCODE = 0x000f,

    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    RECORD_HEAD_SIZE = NS_INT16SZ + NS_RRFIXEDSZ,
    OPT_SIZE = 1 + NS_RRFIXEDSZ,
};

_Static_assert(NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ + ANSWER_MAX_BYTES +
                       ANSWER_MAX_RECORDS * RECORD_HEAD_SIZE + OPT_SIZE <=
                   QUERY_MAX_REPLY + ANSWER_MAX_RECORDS * NS_INT16SZ,
               "a reply over TCP is never truncated");

static char *write_label(char *text, const uint8_t *label, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = label[i] >= 'A' && label[i] <= 'Z' ? label[i] | 0x20 : label[i];

        if (name_byte_is_plain(byte))
            *text++ = (char)byte;
        else
            text += snprintf(text, sizeof("\\255"), "\\%03u", byte);
    }
    return text;
}

/* The first name of a message has nothing to point back to, so compression is an error here. */
static bool read_question(const uint8_t *question, size_t size, struct query *out)
{
    char *text = out->name;
    size_t at = 0;

    while (at < size && question[at] != 0) {
        const size_t label = question[at++];

        if (label > NS_MAXLABEL || at + label >= MIN(size, NS_MAXCDNAME))
            return false;
        if (text != out->name)
            *text++ = '.';
        text = write_label(text, &question[at], label);
        at += label;
    }
    if (text == out->name)
        *text++ = '.';
    *text = '\0';
    if (++at + NS_QFIXEDSZ > size)
        return false;
    out->type = (uint16_t)ns_get16(&question[at]);
    out->question_size = (uint16_t)(at + NS_QFIXEDSZ);
    memcpy(out->question, question, out->question_size);
    return true;
}

/* RFC 6891: the class of an OPT record is a size, and the second byte of its TTL a version. */
static int read_edns(ns_msg *message, struct query *out)
{
    int rcode = ns_r_noerror;
    ns_rr record;

    for (int i = 0; i < ns_msg_count(*message, ns_s_ar); i++) {
        if (ns_parserr(message, ns_s_ar, i, &record) < 0)
            return ns_r_formerr;
        if (record.type != ns_t_opt)
            continue;
        if (out->edns)
            return ns_r_formerr;
        out->edns = true;
        out->datagram_limit = (uint16_t)MIN(MAX(record.rr_class, NS_PACKETSZ), QUERY_EDNS_SIZE);
        if ((record.ttl >> 16 & 0xff) != 0)
            rcode = ns_r_badvers;
    }
    return rcode;
}

int query_parse(const uint8_t *message, size_t size, struct query *out)
{
    ns_msg parsed;

    if (size < NS_HFIXEDSZ || (ns_get16(message + NS_INT16SZ) & FLAG_REPLY))
        return -EBADMSG;
    *out = (struct query){
        .id = (uint16_t)ns_get16(message),
        .flags = (uint16_t)ns_get16(message + NS_INT16SZ),
        .datagram_limit = NS_PACKETSZ,
    };
    if (out->flags & FLAG_OPCODE)
        return ns_r_notimpl;
    if (size > QUERY_MAX_SIZE || ns_initparse(message, (int)size, &parsed) < 0 ||
        ns_msg_count(parsed, ns_s_qd) != 1 ||
        !read_question(message + NS_HFIXEDSZ, size - NS_HFIXEDSZ, out))
        return ns_r_formerr;

    const int rcode = read_edns(&parsed, out);
    if (rcode != ns_r_noerror)
        return rcode;
    if (ns_get16(&out->question[out->question_size - NS_INT16SZ]) != ns_c_in)
        return ns_r_refused;
    return ns_r_noerror;
}

static uint8_t *put16(uint8_t *at, size_t value)
{
    ns_put16((unsigned)value, at);
    return at + NS_INT16SZ;
}

/* What follows a record's name, up to its data. */
static uint8_t *put_fields(uint8_t *at, uint16_t type, uint16_t class, uint32_t ttl, size_t size)
{
    at = put16(put16(at, type), class);
    ns_put32(ttl, at);
    return put16(at + NS_INT32SZ, size);
}

size_t query_reply(const struct query *query, const struct answer *answer, bool datagram,
                   uint8_t out[QUERY_MAX_REPLY])
{
    const size_t limit = datagram ? query->datagram_limit : QUERY_MAX_REPLY;
    const size_t room = query->edns ? limit - OPT_SIZE : limit;
    uint8_t *at = mempcpy(out + NS_HFIXEDSZ, query->question, query->question_size);
    const uint8_t *rdata;
    size_t offset = 0;
    size_t count = 0;
    size_t size;

    /* musl before 1.2.4 never retries over TCP, so a truncated reply must still be of use. */
    while ((rdata = answer_next(answer, &offset, &size)) &&
           (size_t)(at - out) + RECORD_HEAD_SIZE + size <= room) {
        at = put16(at, POINTER_TO_QUESTION);
        at = mempcpy(put_fields(at, query->type, ns_c_in, answer->head.ttl, size), rdata, size);
        count++;
    }
    if (query->edns) {
        *at++ = 0;
        at =
            put_fields(at, ns_t_opt, QUERY_EDNS_SIZE, (uint32_t)(answer->head.rcode >> 4) << 24, 0);
    }

    const int echoed = FLAG_OPCODE | FLAG_RECURSION_DESIRED | FLAG_CHECKING_DISABLED;
    const int flags = FLAG_REPLY | FLAG_RECURSION_AVAILABLE | (query->flags & echoed) |
                      (rdata ? FLAG_TRUNCATED : 0) | (answer->head.rcode & FLAG_RCODE);
    uint8_t *header = put16(put16(out, query->id), (size_t)flags);
    header = put16(put16(header, query->question_size > 0), count);
    put16(put16(header, 0), query->edns);
    return (size_t)(at - out);
}
