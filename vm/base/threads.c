#include "vm/base/threads.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

bool background_thread_start(void *(*body)(void *), void *argument, size_t stack_bytes)
{
    sigset_t all;
    pthread_attr_t attributes;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, body, argument);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

void scale_time_slice(double factor)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { 0 };
    /* The first round brings back the usual slice, as the caller may have inherited another. */
    for (int round = 0; round < 2 && syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0; round++) {
        attributes.runtime = (uint64_t)((double)attributes.runtime * factor * round);
        (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}

void give_way_to_others(void)
{
    (void)sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    scale_time_slice(1.125);
}

int64_t cpu_nanos_of(pthread_t thread)
{
    clockid_t clock;
    struct timespec time;
    if (pthread_getcpuclockid(thread, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
