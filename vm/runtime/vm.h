/* Starting the VM in a process, and the JDK in an isolate. */
#pragma once

#include "vm/runtime/handle.h"

/* Call once. Opens the JDK that SUNDA_JDK names, or else the one found at build time. Returns NULL, or a malloc'd
 * message. */
char *vm_start(void);
const char *vm_jdk_home(void);

/* On the first thread of an isolate that has no template. boot_library runs the class library's start-up as far as a
 * template can share it (initPhase1 and 2), and boot_finish does the rest. They fail with an exception pending. */
MUST_CHECK bool boot_library(struct thread *self);
MUST_CHECK bool boot_finish(struct thread *self);
/* Prints the pending exception on standard error, even if the library cannot yet. */
void boot_report_failure(struct thread *self);
