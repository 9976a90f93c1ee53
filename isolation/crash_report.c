/* A thread that faults may have an app's descriptors and sandbox, so one of the server's writes the report for it. */
#include "isolation/app.h"
#include "vm/runtime/fault.h"

#include <execinfo.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 3 };

static struct {
    int (*open_report)(void *context, const char *app);
    void *context;
    const struct fatal_fault *_Atomic fault;
    sem_t begun, done;
} reporter;

static void *write_report(UNUSED void *argument)
{
    while (sem_wait(&reporter.begun) != 0)
        continue;
    const struct fatal_fault *fault = reporter.fault;
    const struct app *app = fault->thread ? fault->thread->isolate->owner : NULL;
    int file = reporter.open_report(reporter.context, app ? app->name : NULL);
    fault_print(fault, file < 0 ? STDERR_FILENO : file);
    sem_post(&reporter.done);
    return NULL;
}

/* The first fault is reported. A later one waits, so as not to end the process before that. */
static void hand_over(const struct fatal_fault *fault)
{
    const struct fatal_fault *none = NULL;
    if (atomic_compare_exchange_strong(&reporter.fault, &none, fault))
        sem_post(&reporter.begun);
    struct timespec deadline = { time(NULL) + PATIENCE_SECONDS, 0 };
    while (sem_timedwait(&reporter.done, &deadline) != 0 && time(NULL) < deadline.tv_sec)
        continue;
}

bool isolation_report_crashes(int (*open_report)(void *context, const char *app), void *context)
{
    reporter.open_report = open_report;
    reporter.context = context;
    backtrace(&(void *){ NULL }, 1); /* loads its library, which an app's thread may not */
    pthread_t thread;
    if (sem_init(&reporter.begun, 0, 0) != 0 || sem_init(&reporter.done, 0, 0) != 0 ||
        pthread_create(&thread, NULL, write_report, NULL) != 0)
        return false;
    pthread_setname_np(thread, "crash-reporter");
    pthread_detach(thread);
    faults_set_reporter(hand_over);
    return true;
}
