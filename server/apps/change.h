/* Inside a deployment: what deployment.c, which keeps it, shares with plan.c and reconciler.c, which move it. */
#pragma once

#include "server/apps/deployment.h"

enum change_step {
    STEP_PLAN,
    STEP_CLEAR,
    STEP_START,
    STEP_SAVE,
    STEP_SWITCH,
    STEP_UNDO,
    STEP_PUT_BACK,
    STEP_SETTLE,
    STEP_DONE,
};

struct change {
    TAILQ_ENTRY(change) link;
    struct change_request request;
    struct deployment *deployment;
    enum change_step step;

    /* The plan. */
    struct spec *spec;
    struct version version;
    bool stopped, starts_isolate, is_first, displaced_current;

    struct job job; /* while `working`, its worker has the rest of this struct */
    bool working;
    struct tenancy *tenancy;       /* held for an erasure */
    struct provisions *provisions; /* to put back */
    struct ending ending;
    bool saves_ending;
    struct problem problem;
};

/* The callback of a deployment's event. */
void reconcile(evutil_socket_t descriptor, short what, void *context);

struct change *deployment_queue(struct deployment *deployment, const struct change_request *request);
void deployment_dequeue(struct deployment *deployment, struct change *change);
void deployment_free(struct deployment *deployment);

/* Checks the change and fills in its plan. Returns its first step. */
enum change_step change_plan(struct deployment *deployment, struct change *change);

bool deployment_should_run(const struct deployment *deployment);
/* Refuses with 409 if another app has one of them. */
bool deployment_claim_hosts(struct deployment *deployment, const struct spec *spec, struct problem *problem);
bool spec_names_host(const struct spec *spec, const char *name);
/* Gives up the hosts of `spec` that the saved spec does not have. */
void deployment_release_hosts(struct deployment *deployment, const struct spec *spec);
/* Makes `spec` the saved one. Takes over the version's text. Room for it must have been reserved. */
void deployment_adopt(struct deployment *deployment, struct spec *spec, struct version *version);
bool deployment_reserve_version(struct deployment *deployment, struct problem *problem);
/* Back to before the first deploy. */
void deployment_forget(struct deployment *deployment);
struct spec *deployment_parse_saved(const struct deployment *deployment, const char *text, struct problem *problem);
bool problem_no_app(struct problem *problem, const char *tenant, const char *name);
