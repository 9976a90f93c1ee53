/* The templates that apps start from. The first has only the warm-up. As apps use more of the JDK, a thread builds new
 * ones that have rehearsed that (see vm/link/rehearsal.h), and frees those that no app is a copy of any more. */
#pragma once

#include "vm/runtime/isolate.h"

/* Call once, after vm_start, on a thread that has the server's descriptors. Returns NULL, or a message. Blocks. */
const char *templates_start(void);

/* The newest template, with a hold for isolate_new to take over; or NULL if it has frozen something that these options
 * would have changed. `directory` is the app's. */
struct isolate *template_for(const struct vm_options *options, const char *directory);
