/* A back end that fails wherever a case is too loose: it asks the reference whether zeros would
 * pass for a result that is not zero, under the strict profile. It is a judge and no kernel, so it
 * may call the reference. The results that it returns are the cpu kernels'. */
#include "faulty/delegate.h"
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

/* Wrong elements are slow to judge, and one zero usually settles it. */
static bool is_loose(const lp_program *program, void *const *sources, const lp_tensor *result) {
  const lp_buffer *buffer = &program->buffers[result->buffer];
  if (!(buffer->flags & LP_BUFFER_WRITTEN))
    return false;
  lp_view view = lp_view_of(result, buffer->data);
  int64_t largest = find_largest(&view);
  return (largest < 0 || passes_with_zeros(program, sources, result, largest, largest + 1)) &&
         passes_with_zeros(program, sources, result, 0, view.count);
}

static lp_status run_call(lp_call *call) {
  const lp_program *program = call->program;
  void *sources[program->buffer_count];
  for (int i = 0; i < program->buffer_count; i++) {
    const lp_buffer *buffer = &program->buffers[i];
    sources[i] = buffer->flags == (LP_BUFFER_READ | LP_BUFFER_WRITTEN) ? duplicate(buffer) : NULL;
  }
  lp_status status = lp_delegate_run(&cpu, program, call);
  for (const lp_node *node = program->nodes; node < program->nodes + program->node_count; node++)
    for (int i = 0; i < node->result_count && status == LP_DONE; i++)
      if (is_loose(program, sources, &program->tensors[node->results[i]])) {
        snprintf(call->message, LP_MESSAGE_SIZE, "zeros would pass for result %d", i + 1);
        status = LP_FAILED;
      }
  for (int i = 0; i < program->buffer_count; i++)
    free(sources[i]);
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
