/* What the `java` command does once the VM is up. */
#pragma once

#include "vm/runtime/handle.h"

/* Writes the options' notices on standard error. Call it first. */
void launch_print_notices(const struct vm_options *options);

/* On an isolate's first thread: boots it with `boot` and boot_finish, runs the program that the options name, waits for
 * its other threads, runs the shutdown hooks, and ends the isolate with the exit code. */
void launch_program(struct thread *self, bool (*boot)(struct thread *self));
