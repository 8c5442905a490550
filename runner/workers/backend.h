/* A back end as the runner knows it: how to start it, and what it says of itself. */
#ifndef LPRUN_RUNNER_WORKERS_BACKEND_H
#define LPRUN_RUNNER_WORKERS_BACKEND_H

#include "process.h"
#include "profile.h"

#include <jansson.h>

typedef struct lp_backend_defaults {
  const char *profile; /* a path, "strict", or NULL for each back end's own */
  const char *wrapper; /* a command line, or NULL */
  double timeout;      /* 0 for the default */
  bool only_lists;     /* a Python adapter then describes itself without loading its library */
} lp_backend_defaults;

struct lp_job;
struct lp_assignment;

typedef struct lp_target {
  char *spec;  /* as typed: NAME-OR-FILE[,KEY=VALUE...] */
  char *label; /* names it in reports */
  bool has_own_label;
  char *profile_source;
  lp_launch launch;
  const char *file;    /* the plug-in, among the launch's arguments */
  bool keeps_evidence; /* for a certificate */
  bool is_surveyed;    /* for the histograms and maps of --html */

  json_t *description; /* name, version, options, option_help, device, libraries */
  bool is_only_listed; /* and not opened, so that its device and profile are unknown */
  char *unavailable;   /* why it cannot run here, or NULL */
  lp_profile *profile;

  /* If set, no worker starts: this gives each case its outcome, as lp_job_run would. */
  bool (*stand_in)(const struct lp_job *job, struct lp_assignment assigned);
  void *stand_in_context;
} lp_target;

/* Each says why it fails. */
bool lp_target_parse(lp_target *target, const char *spec, const lp_backend_defaults *defaults);
/* Starts the first worker and reads its description. An unavailable back end is no failure, and
 * an optional one that does not start counts as unavailable. */
bool lp_target_open(lp_target *target, lp_process *process, lp_arena *arena, bool is_optional);
bool lp_target_restart(const lp_target *target, lp_process *process, lp_arena *arena);
/* From `profile_source` if there is one, or else from the JSON that it declares, which may be NULL.
 */
bool lp_target_read_profile(lp_target *target, const char *declared);
/* Starts one more worker, and says nothing if it cannot. */
bool lp_target_try_start(const lp_target *target, lp_process *process, lp_arena *arena);
void lp_target_free(lp_target *target);

/* A text field of the description; "" if it has none. */
const char *lp_target_fact(const lp_target *target, const char *key);
/* The description, with the label and the departures. */
json_t *lp_target_to_json(const lp_target *target);

/* The names of the back ends that came with lprun, as an stb_ds array that ends with NULL. */
char **lp_target_list_names(void);

#endif
