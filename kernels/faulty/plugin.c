/* The `faulty` back end: the cpu kernels, except where one variant takes over. */
#include "common/delegate.h"
#include "scaling.h"

#include <assert.h>
#include <stdlib.h>

enum { MAX_VARIANTS = 512 };

typedef struct session_state {
  lp_delegate cpu;
  const lp_variant *variant; /* NULL for none */
} session_state;

static const lp_variant *const order_lists[] = {lp_orders, lp_function_orders, lp_row_orders,
                                                lp_scaling_orders, NULL};
static const lp_variant *const fault_lists[] = {lp_rounding_faults,  lp_range_faults,
                                                lp_sum_faults,       lp_path_faults,
                                                lp_bounds_faults,    lp_layout_faults,
                                                lp_unchecked_faults, lp_size_faults,
                                                lp_history_faults,   lp_formula_faults,
                                                lp_softmax_faults,   lp_norm_faults,
                                                lp_scale_faults,     NULL};

static const lp_variant *find_variant(const lp_setting *setting) {
  const lp_variant *const *list = strcmp(setting->key, "order") == 0 ? order_lists : fault_lists;
  for (; *list; list++)
    for (const lp_variant *variant = *list; variant->name; variant++)
      if (strcmp(variant->name, setting->value) == 0)
        return variant;
  return NULL;
}

static lp_status open_session(lp_session *session) {
  const lp_variant *variant = session->setting_count ? find_variant(session->settings) : NULL;
  if (session->setting_count != (variant != NULL))
    return lp_status_explain(LP_INVALID, session->message, "it takes one fault or one order");
  session_state *state = calloc(1, sizeof *state);
  if (!state)
    return lp_status_explain(LP_FAILED, session->message, "out of memory");
  lp_status status = lp_delegate_open(&state->cpu, "cpu.so", NULL, session->message);
  if (status != LP_DONE) {
    free(state);
    return status;
  }
  state->variant = variant;
  session->state = state;
  session->device = state->cpu.session.device;
  session->libraries = state->cpu.libraries;
  return LP_DONE;
}

static void close_session(lp_session *session) {
  session_state *state = session->state;
  if (state)
    lp_delegate_close(&state->cpu);
  free(state);
}

static lp_status run_misread(session_state *state, lp_call *call) {
  lp_program program = *call->program;
  lp_draft draft = {.node = program.nodes[0]};
  if (program.tensor_count * sizeof(lp_tensor) > sizeof draft.tensors ||
      program.attribute_count * sizeof(lp_attribute) > sizeof draft.attributes)
    return lp_status_explain(LP_UNSUPPORTED, call->message, "too many tensors or attributes");
  for (int i = 0; i < program.tensor_count; i++)
    draft.tensors[i] = program.tensors[i];
  for (int i = 0; i < program.attribute_count; i++)
    draft.attributes[i] = program.attributes[i];
  state->variant->misread(&draft);
  program.nodes = &draft.node;
  program.tensors = draft.tensors;
  program.attributes = draft.attributes;
  return lp_delegate_run(&state->cpu, &program, call);
}

static lp_status run_call(lp_call *call) {
  session_state *state = call->session->state;
  const lp_variant *variant = state->variant;
  if (!variant || !lp_variant_takes_program(variant, call->program))
    return lp_delegate_run(&state->cpu, call->program, call);
  if (variant->misread)
    return run_misread(state, call);
  lp_plan plan;
  lp_status status = lp_plan_build(&plan, call->program, call->message);
  if (status == LP_DONE && variant->scaling)
    status = lp_scaling_takes_program(variant, call->program)
                 ? lp_scaling_run(variant->scaling, call)
                 : lp_delegate_run(&state->cpu, call->program, call);
  else if (status == LP_DONE)
    status = lp_scalar_takes_plan(variant, &plan)
                 ? lp_scalar_run(variant, &plan, call)
                 : lp_delegate_run(&state->cpu, call->program, call);
  lp_plan_free(&plan);
  return status;
}

static void list_names(const lp_variant *const *list, const char **names) {
  for (int count = 0; *list; list++)
    for (const lp_variant *variant = *list; variant->name; variant++) {
      assert(count < MAX_VARIANTS);
      names[count++] = variant->name;
    }
}

const lp_backend *lp_backend_entry(void) {
  static const char *fault_names[MAX_VARIANTS + 1], *order_names[MAX_VARIANTS + 1];
  static const lp_option options[] = {
      {"fault", "one seeded fault, which the corpus must catch", fault_names},
      {"order", "another right way to sum, which the corpus must pass", order_names},
      {NULL, NULL, NULL},
  };
  static const lp_backend backend = {LP_ABI_VERSION, sizeof backend, "faulty",
                                     LPRUN_VERSION,  options,        open_session,
                                     close_session,  .run = run_call};
  list_names(fault_lists, fault_names);
  list_names(order_lists, order_names);
  return &backend;
}
