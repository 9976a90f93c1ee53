/* Giving a class new method bodies in one isolate, for agents.
 *
 * The new class file becomes a shape of its own that shares the class's mirror and state, and has its own constants and
 * slots. Each old method, which is shared, gets a redirect: its entry looks in a slot for this isolate's replacement.
 * Frames that are running go on with their old code. */
#pragma once

#include "vm/link/class.h"

/* Checks and verifies the file, which may differ from the class's only in its code and constants. Fails with an
 * exception pending, having changed nothing that can be seen. */
struct shape *redefine_prepare(struct thread *self, struct shape *shape, struct bytes bytes);
/* Follow one or more of these with jit_honour_redirects. */
MUST_CHECK bool redefine_commit(struct thread *self, struct shape *bodies);
