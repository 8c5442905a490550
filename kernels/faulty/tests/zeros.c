/* A back end that finds the cases which zeros would pass. It is a judge and no kernel, so it may
 * call the reference.
 *
 * It fails a call if the strict profile allows zeros for a result that is not zero. It declines
 * every other call whose results are not all zero, or that is empty or invalid. So a case that
 * still passes has nothing but zeros to show for its values, as when every mean underflows. */
#include "common/delegate.h"
#include "reference.h"
#include "view.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 256 };

static lp_delegate cpu;

static void *duplicate(const lp_buffer *buffer) {
  void *copy = calloc(1, buffer->size + 1);
  if (!copy)
    abort();
  return buffer->data ? memcpy(copy, buffer->data, buffer->size) : copy;
}

/* The index of an element that is far from zero, or -1 if all are zero. */
static int64_t find_largest(const lp_view *view) {
  int64_t largest = -1;
  double record = 0;
  for (int64_t first = 0; first < view->count; first += CHUNK) {
    uint64_t codes[CHUNK];
    int count = view->count - first < CHUNK ? (int)(view->count - first) : CHUNK;
    lp_view_load(view, first, count, codes);
    for (int i = 0; i < count; i++) {
      double magnitude = fmin(fabs(lp_format_to_double(view->format, codes[i])), INFINITY);
      if (codes[i] && magnitude > record) {
        record = magnitude;
        largest = first + i;
      }
    }
    if (first >= 16 * CHUNK && largest >= 0)
      break;
  }
  return largest;
}

/* Whether the result passes with zeros from `first` up to `end`, and its canonical value has more.
 */
static bool passes_with_zeros(const lp_program *program, void *const *sources,
                              const lp_tensor *result, int64_t first, int64_t end) {
  lp_buffer buffers[program->buffer_count];
  for (int i = 0; i < program->buffer_count; i++) {
    buffers[i] = program->buffers[i];
    bool is_only_read = buffers[i].flags == LP_BUFFER_READ;
    buffers[i].data = is_only_read ? buffers[i].data : duplicate(&buffers[i]);
  }
  lp_program trial = *program;
  trial.buffers = buffers;
  lp_view view = lp_view_of(result, buffers[result->buffer].data);
  for (int64_t index = first; index < end; index++)
    lp_view_store(&view, index, 1, &(uint64_t){0});

  lp_judgement judgement;
  lp_reference_judge(&(lp_request){&trial, .sources = sources}, &judgement);
  bool passes = !judgement.wrong && find_largest(&view) >= 0;
  for (int i = 0; i < program->buffer_count; i++)
    if (buffers[i].data != program->buffers[i].data)
      free(buffers[i].data);
  return passes;
}

static lp_status answer(lp_call *call, lp_status status, const char *message) {
  snprintf(call->message, LP_MESSAGE_SIZE, "%s", message);
  return status;
}

static lp_status judge_result(lp_call *call, void *const *sources, const lp_tensor *result) {
  const lp_program *program = call->program;
  lp_view view = lp_view_of(result, program->buffers[result->buffer].data);
  int64_t largest = find_largest(&view);
  /* Wrong elements are slow to judge, and one zero usually settles it. */
  if ((largest < 0 || passes_with_zeros(program, sources, result, largest, largest + 1)) &&
      passes_with_zeros(program, sources, result, 0, view.count))
    return answer(call, LP_FAILED, "zeros would pass for a result that is not zero");
  return largest < 0 ? LP_DONE : answer(call, LP_UNSUPPORTED, "zeros would fail");
}

static lp_status judge_results(lp_call *call, void *const *sources) {
  const lp_program *program = call->program;
  lp_status status = LP_DONE;
  for (int i = 0; i < program->tensor_count; i++)
    if (lp_tensor_count(&program->tensors[i]) == 0)
      status = answer(call, LP_UNSUPPORTED, "a tensor is empty");
  for (const lp_node *node = program->nodes; node < program->nodes + program->node_count; node++)
    for (int i = 0; i < node->result_count && status != LP_FAILED; i++) {
      const lp_tensor *result = &program->tensors[node->results[i]];
      bool is_hidden = !(program->buffers[result->buffer].flags & LP_BUFFER_WRITTEN);
      lp_status found = is_hidden ? LP_DONE : judge_result(call, sources, result);
      status = found == LP_DONE ? status : found;
    }
  return status;
}

static lp_status run_call(lp_call *call) {
  const lp_program *program = call->program;
  const lp_buffer *buffers = program->buffers;
  const int count = program->buffer_count;
  void *before[count], *sources[count];
  for (int i = 0; i < count; i++) {
    before[i] = buffers[i].flags & LP_BUFFER_WRITTEN ? duplicate(&buffers[i]) : NULL;
    sources[i] = buffers[i].flags & LP_BUFFER_READ ? before[i] : NULL;
  }
  lp_status status = lp_delegate_run(&cpu, program, call);
  if (status == LP_DONE)
    status = judge_results(call, sources);
  else if (status == LP_INVALID)
    status = LP_UNSUPPORTED;
  for (int i = 0; i < count; i++) {
    if (before[i] && status != LP_DONE) /* a call that is declined must leave no trace */
      memcpy(buffers[i].data, before[i], buffers[i].size);
    free(before[i]);
  }
  return status;
}

static lp_status open_session(lp_session *session) {
  return lp_delegate_open(&cpu, LP_CPU_PLUGIN, NULL, session->message);
}

static void close_session(lp_session *session) {
  (void)session;
  lp_delegate_close(&cpu);
}

const lp_backend *lp_backend_entry(void) {
  static const lp_backend backend = {LP_ABI_VERSION, sizeof backend,       "zeros",
                                     LPRUN_VERSION,  .open = open_session, .close = close_session,
                                     .run = run_call};
  return &backend;
}
