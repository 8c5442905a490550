/* The customary test, as a back end: it runs `faulty`, and fails a call whose results are not close
 * to those of an f64 accumulator. It returns the latter, so that lprun's own verdict adds nothing.
 */
#include "common/delegate.h"
#include "faulty/scalar.h"

#include <stdlib.h>

typedef struct tolerance {
  const char *format;
  double relative, absolute;
} tolerance;

/* The defaults of torch.testing.assert_close, which demands equality of all other formats. */
static const tolerance tolerances[] = {
    {"f16", 1e-3, 1e-5}, {"bf16", 1.6e-2, 1e-5}, {"f32", 1.3e-6, 1e-5}, {"f64", 1e-7, 1e-7}, {0}};

static lp_delegate tested, precise;

static bool is_close(const lp_coding *coding, const tolerance *allowed, uint64_t actual_code,
                     uint64_t expected_code) {
  if (coding->kind != LP_FLOAT)
    return actual_code == expected_code;
  double actual = lp_code_to_real(coding, actual_code);
  double expected = lp_code_to_real(coding, expected_code);
  if (!isfinite(expected))
    return actual == expected || (isnan(actual) && isnan(expected));
  return fabs(actual - expected) <= allowed->absolute + allowed->relative * fabs(expected);
}

/* The cases here have contiguous results. */
static bool are_close(const lp_tensor *result, const uint8_t *actual, const uint8_t *expected) {
  const tolerance *allowed = tolerances;
  while (allowed->format && strcmp(allowed->format, result->format.name) != 0)
    allowed++;
  lp_coding coding = lp_describe_coding(&result->format, LP_TO_NEAREST_EVEN, false);
  int64_t count = 1;
  for (int axis = 0; axis < result->rank; axis++)
    count *= result->shape[axis];
  for (int64_t i = 0; i < count; i++)
    if (!is_close(&coding, allowed, lp_load_code(actual, coding.bits, i),
                  lp_load_code(expected, coding.bits, i)))
      return false;
  return true;
}

/* A copy with its guards, where a stray write goes unseen, as it does in the customary test. */
static lp_buffer duplicate(lp_buffer buffer) {
  if (!buffer.data)
    return buffer;
  size_t size = buffer.guard_below + buffer.size + buffer.guard_above;
  char *copy = aligned_alloc(64, (size + 63) / 64 * 64);
  if (!copy)
    abort();
  memcpy(copy, (char *)buffer.data - buffer.guard_below, size);
  buffer.data = copy + buffer.guard_below;
  return buffer;
}

static lp_status compare(const lp_program *program, const lp_buffer *copies, char *message) {
  const lp_node *last = &program->nodes[program->node_count - 1];
  for (int i = 0; i < last->result_count; i++) {
    const lp_tensor *result = &program->tensors[last->results[i]];
    if (!are_close(result, copies[result->buffer].data, program->buffers[result->buffer].data))
      return lp_status_explain(LP_FAILED, message, "result %d is not close", i + 1);
  }
  return LP_DONE;
}

static lp_status run_call(lp_call *call) {
  const lp_program *program = call->program;
  lp_buffer copies[program->buffer_count];
  for (int i = 0; i < program->buffer_count; i++)
    copies[i] = duplicate(program->buffers[i]);
  lp_program copy = *program;
  copy.buffers = copies;

  lp_status status = lp_delegate_run(&precise, program, call);
  if (status == LP_DONE)
    status = lp_delegate_run(&tested, &copy, call);
  if (status == LP_DONE)
    status = compare(program, copies, call->message);
  for (int i = 0; i < program->buffer_count; i++)
    if (copies[i].data)
      free((char *)copies[i].data - copies[i].guard_below);
  return status;
}

static lp_status open_session(lp_session *session) {
  static const lp_setting widest = {"order", "f64"};
  lp_status status = lp_delegate_open(&precise, LP_FAULTY_PLUGIN, &widest, session->message);
  const lp_setting *setting = session->setting_count ? session->settings : NULL;
  return status == LP_DONE ? lp_delegate_open(&tested, LP_FAULTY_PLUGIN, setting, session->message)
                           : status;
}

static void close_session(lp_session *session) {
  (void)session;
  lp_delegate_close(&tested);
  lp_delegate_close(&precise);
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {
      {"fault", "as for faulty", NULL}, {"order", "as for faulty", NULL}, {NULL, NULL, NULL}};
  static const lp_backend backend = {LP_ABI_VERSION,         sizeof backend, "customary",
                                     LPRUN_VERSION,          options,        .open = open_session,
                                     .close = close_session, .run = run_call};
  return &backend;
}
