/* The `cpu` back end: its options, and the life of a session and of a call. */
#include "engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum { MAX_THREADS = 1024 };

typedef struct session_state {
  lp_engine engine;
  int threads; /* 0 leaves the number to each call */
  bool without_extensions;
  char device[128];
} session_state;

static lp_status apply_setting(session_state *state, const lp_setting *setting, char *message) {
  if (strcmp(setting->key, "threads") == 0) {
    char *end;
    long threads = strtol(setting->value, &end, 10);
    if (*end || threads < 1 || threads > MAX_THREADS)
      return lp_status_explain(LP_INVALID, message, "threads must be from 1 to %d, not '%s'",
                               MAX_THREADS, setting->value);
    state->threads = (int)threads;
  } else if (strcmp(setting->key, "isa") == 0) {
    lp_isa isas[LP_MAX_ISAS];
    int count = lp_isa_list(isas), i = 0;
    while (i < count && strcmp(isas[i].name, setting->value) != 0)
      i++;
    if (i == count)
      return lp_status_explain(LP_UNSUPPORTED, message, "this processor cannot run isa=%s",
                               setting->value);
    state->engine.isa = isas[i];
  } else if (strcmp(setting->key, "extensions") == 0) {
    state->without_extensions = strcmp(setting->value, "off") == 0;
  }
  return LP_DONE;
}

static lp_status open_session(lp_session *session) {
  lp_isa isas[LP_MAX_ISAS];
  lp_isa_list(isas);
  session_state chosen = {.engine.isa = isas[0]};
  for (uint32_t i = 0; i < session->setting_count; i++) {
    lp_status status = apply_setting(&chosen, &session->settings[i], session->message);
    if (status != LP_DONE)
      return status;
  }
  if (chosen.without_extensions)
    chosen.engine.isa.extensions = 0;
  struct utsname system = {0};
  uname(&system);
  snprintf(chosen.device, sizeof chosen.device, "%s processor, %s kernels", system.machine,
           chosen.engine.isa.name);
  session_state *state = malloc(sizeof *state);
  if (!state)
    return lp_status_explain(LP_FAILED, session->message, "out of memory");
  *state = chosen;
  session->state = state;
  session->device = state->device;
  return LP_DONE;
}

static void close_session(lp_session *session) {
  session_state *state = session->state;
  if (state)
    lp_engine_free(&state->engine);
  free(state);
}

/* Only a float format with nearly the precision or range of f64, yet not f64, is beyond the lanes.
 */
static lp_status check_formats(const lp_program *program, char *message) {
  for (int i = 0; i < program->tensor_count; i++) {
    const lp_format *format = &program->tensors[i].format;
    if (!(format->kind == LP_FLOAT ? lp_lanes_round_once(64, format) : lp_lanes_hold(64, format)))
      return lp_status_explain(LP_UNSUPPORTED, message, "no kernels for the format %s",
                               format->name);
  }
  return LP_DONE;
}

static lp_status prepare_call(lp_call *call) {
  session_state *session = call->session->state;
  lp_plan *plan = call->state = malloc(sizeof *plan);
  if (!plan)
    return lp_status_explain(LP_FAILED, call->message, "out of memory");
  lp_status status = lp_plan_build(plan, call->program, call->message);
  if (status == LP_DONE)
    status = check_formats(call->program, call->message);
  if (status == LP_DONE)
    status = lp_plan_allocate(plan, call->program, call->message);
  if (status != LP_DONE)
    return status;
  int threads = session->threads ? session->threads : (int)lp_max(call->threads, 1);
  if (!lp_engine_reserve(&session->engine, threads))
    return lp_status_explain(LP_FAILED, call->message, "out of memory");
  return LP_DONE;
}

static lp_status run_call(lp_call *call) {
  static void (*const runners[])(const lp_engine *, const lp_task *) = {
      [LP_TASK_MAP] = lp_map_run,
      [LP_TASK_REDUCE] = lp_reduce_run,
      [LP_TASK_PRODUCT] = lp_product_run,
      [LP_TASK_MAXIMUM] = lp_maximum_run,
      [LP_TASK_ROWS] = lp_softmax_run,
      [LP_TASK_QUANTIZE] = lp_quantize_run,
      [LP_TASK_SCALED_PRODUCT] = lp_product_run,
  };
  session_state *session = call->session->state;
  const lp_plan *plan = call->state;
  session->engine.buffers = (char *const *)plan->buffers;
  for (int i = 0, taken; i < plan->task_count; i += taken) {
    const lp_task *task = &plan->tasks[i];
    taken = 1;
    if (task->kind != LP_TASK_ROWS || task->steps[0].term < LP_TERM_LAYER_NORM)
      runners[task->kind](&session->engine, task);
    else if (!(taken = lp_norm_run(&session->engine, task, plan->task_count - i)))
      return lp_status_explain(LP_FAILED, call->message, "out of memory");
  }
  return LP_DONE;
}

static void release_call(lp_call *call) {
  if (call->state)
    lp_plan_free(call->state);
  free(call->state);
}

const lp_backend *lp_backend_entry(void) {
  static const char *isa_names[LP_MAX_ISAS + 1];
  static const char *const switch_values[] = {"on", "off", NULL};
  static const lp_option options[] = {
      {"isa", "the instruction set; by default the first", isa_names},
      {"threads", "the most threads that a call may use; by default those that are free", NULL},
      {"extensions", "whether to use the instruction set's optional instructions; on by default",
       switch_values},
      {NULL, NULL, NULL},
  };
  static const lp_backend backend = {
      .abi_version = LP_ABI_VERSION,
      .size = sizeof backend,
      .name = "cpu",
      .version = LPRUN_VERSION,
      .options = options,
      .open = open_session,
      .close = close_session,
      .prepare = prepare_call,
      .run = run_call,
      .release = release_call,
  };
  lp_isa isas[LP_MAX_ISAS];
  for (int i = lp_isa_list(isas) - 1; i >= 0; i--)
    isa_names[i] = isas[i].name;
  return &backend;
}
