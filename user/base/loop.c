#include "base/loop.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <sys/timerfd.h>

int loop_open(struct loop *loop, struct error *err)
{
    struct epoll_event alarm = {.events = EPOLLIN};

    /* epoll's own time-out stands still while the machine sleeps; expiry must not. */
    *loop = (struct loop){
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .alarm = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK),
    };
    if (loop->epoll < 0 || loop->alarm < 0 ||
        epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->alarm, &alarm) < 0) {
        loop_close(loop);
        return error_errno(err, "cannot make an event loop");
    }
    return 0;
}

void loop_close(struct loop *loop)
{
    closep(&loop->epoll);
    closep(&loop->alarm);
}

int loop_watch(struct loop *loop, struct watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    const int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    if (events == watch->events)
        return 0;
    if (epoll_ctl(loop->epoll, operation, watch->fd, &event) < 0)
        return -errno;
    watch->events = events;
    return 0;
}

void loop_schedule(struct loop *loop, struct timer *timer, uint64_t deadline)
{
    struct timer **link = &loop->timers;

    if (timer->deadline) {
        while (*link && *link != timer)
            link = &(*link)->next;
        if (*link)
            *link = timer->next;
    }
    timer->deadline = deadline;
    if (!deadline)
        return;
    for (link = &loop->timers; *link && (*link)->deadline <= deadline;)
        link = &(*link)->next;
    timer->next = *link;
    *link = timer;
}

static int set_alarm(struct loop *loop, uint64_t deadline)
{
    const struct itimerspec when = {
        .it_value = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)}};

    if (deadline == loop->alarm_deadline)
        return 0;
    loop->alarm_deadline = deadline;
    return timerfd_settime(loop->alarm, TFD_TIMER_ABSTIME, &when, NULL);
}

int loop_turn(struct loop *loop, struct error *err)
{
    struct timer *first = loop->timers;
    struct epoll_event event;

    if (set_alarm(loop, first ? first->deadline : 0) < 0)
        return error_errno(err, "cannot set a timer");
    /* One event a turn, so that a callback may free any watch. epoll serves them in rotation. */
    if (epoll_wait(loop->epoll, &event, 1, -1) < 0)
        return errno == EINTR ? 0 : error_errno(err, "cannot wait for events");

    const struct watch *watch = event.data.ptr;
    if (watch)
        return watch->ready(watch->context, event.events, err);
    if (!first)
        return 0;
    loop_schedule(loop, first, 0);
    return first->due(first->context, err);
}
