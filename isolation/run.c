/* `sunda run`: one isolate that has the process to itself. */
#include "isolation/isolation.h"
#include "vm/runtime/launch.h"
#include "vm/runtime/vm.h"

#include <stdio.h>
#include <unistd.h>

static void run_main_thread(struct thread *self, void *argument UNUSED)
{
    launch_program(self, boot_library);
}

static int fail(const char *message)
{
    (void)fprintf(stderr, "%s\nError: Could not create the Java Virtual Machine.\n", message);
    return 1;
}

int isolation_run(int argc, char **argv)
{
    struct vm_options options = { 0 };
    const char *problem = options_parse_command(&options, argc, argv);
    launch_print_notices(&options);
    if (!problem)
        problem = vm_start();
    if (problem)
        return fail(problem);

    size_t stack_bytes = options.stack_bytes;
    struct isolate *isolate = isolate_new(&options, NULL);
    if (!isolate)
        return fail("Could not reserve the heap's address space");
    isolate->processors = isolate->options.processors;
    if (!thread_spawn(isolate, stack_bytes, run_main_thread, NULL))
        return fail("Could not start the main thread");

    /* Daemon threads may be anywhere, blocked in the kernel too. They end with the process. */
    pthread_mutex_lock(&isolate->lock);
    while (!isolate->dying)
        pthread_cond_wait(&isolate->changed, &isolate->lock);
    (void)fflush(NULL);
    _exit(isolate->exit_code);
}
