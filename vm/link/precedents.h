/* Precedents: what a class's sites have been linked to in some isolate. Finding a member and checking access to it
 * depend only on the shapes concerned and on whether their loaders are the same. So once an isolate has resolved a
 * class constant to the shape that another did, all sites that name that class are linked at one stroke. Private to
 * link/. */
#pragma once

#include "vm/link/site.h"

/* A site has been linked in full. `owner` is the class that its constant names, and `target` goes in its slot. */
void precedents_record(struct thread *self, struct shape *holder, const struct site *site, const struct shape *owner,
                       const void *target);
/* Fills the slots of those sites that name a class through this constant, and need nothing more. Runs no Java code. */
void precedents_follow(struct thread *self, const struct shape *holder, unsigned constant, const struct shape *owner);

/* A site that each isolate has to link for itself is being linked. Only the JDK's are kept. */
void precedents_record_use(struct thread *self, struct shape *holder, const struct site *site);
/* All the recorded sites, with what site_resolve needs of them. Malloc'd. */
struct site *precedents_list_sites(const struct shape *holder, size_t *count);
