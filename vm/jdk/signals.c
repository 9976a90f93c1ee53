/* jdk.internal.misc.Signal. Every isolate has its own actions; only an isolate that is the whole process gets the
 * process's signals. */
#include "vm/inspect/inspect.h"
#include "vm/jdk/internal.h"

#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

enum signal_action { ACTION_DEFAULT, ACTION_IGNORE, ACTION_JAVA }; /* Signal's numbers */

/* A handler can do little, so it wakes the relay thread, which starts a thread in the isolate. */
static struct {
    pthread_mutex_t lock;
    struct isolate *receiver;
    bool is_running;
    sem_t arrived;
    _Atomic uint32_t pending[NSIG];
} relay = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void dispatch(struct thread *self, jint number)
{
    call_static_named(self, "jdk/internal/misc/Signal", "dispatch", "(I)V", number);
}

/* Standard output may block, so nothing is written to it during the safepoint. */
static void print_threads(struct thread *self)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *dump = open_memstream(&text, &length);
    if (!dump)
        return;
    inspect_threads(self, dump);
    fclose(dump);
    thread_become_safe(self);
    dprintf(STDOUT_FILENO, "%s", text ? text : "");
    thread_become_managed(self);
}

static void dispatcher_body(struct thread *self, void *number)
{
    if (!thread_create_object(self, "Signal Dispatcher", true))
        return;
    if ((intptr_t)number == SIGQUIT)
        print_threads(self);
    else
        dispatch(self, (jint)(intptr_t)number);
}

bool jdk_deliver_signal(struct isolate *isolate, int number)
{
    return (number == SIGQUIT || isolate->jdk->signal_actions[number] == ACTION_JAVA) &&
           thread_spawn(isolate, 0, dispatcher_body, (void *)(intptr_t)number);
}

static void on_signal(int number)
{
    int saved = errno;
    relay.pending[number]++;
    sem_post(&relay.arrived);
    errno = saved;
}

static void *relay_signals(void *argument UNUSED)
{
    for (;;) {
        sem_wait(&relay.arrived);
        pthread_mutex_lock(&relay.lock);
        for (int number = 1; number < NSIG; number++)
            for (uint32_t count = atomic_exchange(&relay.pending[number], 0); count && relay.receiver; count--)
                jdk_deliver_signal(relay.receiver, number);
        pthread_mutex_unlock(&relay.lock);
    }
    return NULL;
}

static bool relay_to(struct isolate *isolate)
{
    pthread_t thread;
    pthread_mutex_lock(&relay.lock);
    relay.receiver = isolate;
    if (!relay.is_running && sem_init(&relay.arrived, 0, 0) == 0)
        relay.is_running = pthread_create(&thread, NULL, relay_signals, NULL) == 0;
    if (relay.is_running)
        sigaction(SIGQUIT, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART }, NULL);
    bool is_running = relay.is_running;
    pthread_mutex_unlock(&relay.lock);
    return is_running;
}

void signals_forget(struct isolate *isolate)
{
    pthread_mutex_lock(&relay.lock);
    if (relay.receiver == isolate)
        relay.receiver = NULL;
    pthread_mutex_unlock(&relay.lock);
}

static jint find_signal(struct thread *self, handle name)
{
    AUTO_FREE char *text = string_text(self, name);
    for (int number = 1; text && number < NSIG; number++) {
        const char *abbreviation = number == SIGIO ? "IO" : sigabbrev_np(number);
        if (abbreviation && strcmp(abbreviation, text) == 0)
            return number;
    }
    return -1;
}

static bool is_reserved(jint number)
{
    return number <= 0 || number >= NSIG || number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
           number == SIGILL || number == SIGQUIT || number == SIGKILL || number == SIGSTOP;
}

/* Returns the action before, or -1. */
static jlong set_action(struct thread *self, jint number, jlong action)
{
    if (is_reserved(number) || action < ACTION_DEFAULT || action > ACTION_JAVA)
        return -1;
    uint8_t *recorded = &self->isolate->jdk->signal_actions[number];
    if (isolate_owns_process(self->isolate)) {
        /* A request to end that the parent had ignored, as nohup does, stays ignored. */
        struct sigaction now, wanted = { .sa_flags = SA_RESTART };
        bool ends = number == SIGHUP || number == SIGINT || number == SIGTERM;
        if (ends && sigaction(number, NULL, &now) == 0 && now.sa_handler == SIG_IGN)
            return ACTION_IGNORE;
        wanted.sa_handler = action == ACTION_JAVA ? on_signal : action == ACTION_IGNORE ? SIG_IGN : SIG_DFL;
        if (!relay_to(self->isolate) || sigaction(number, &wanted, NULL) != 0)
            return -1;
    }
    return __atomic_exchange_n(recorded, (uint8_t)action, __ATOMIC_SEQ_CST);
}

static void raise_signal(struct thread *self, jint number)
{
    if (isolate_owns_process(self->isolate))
        raise(number);
    else if (!is_reserved(number) && self->isolate->jdk->signal_actions[number] == ACTION_JAVA)
        dispatch(self, number);
}

const struct binding signal_bindings[] = {
    BIND_CLASS("jdk/internal/misc/Signal"),
    BIND("findSignal0", find_signal),
    BIND("handle0", set_action),
    BIND("raise0", raise_signal),
    BIND_END,
};
