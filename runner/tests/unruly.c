/* A back end whose every text tries to be more than text. It errs in known places in f32 `neg`,
 * fails `add`, refuses `sub` and skips the rest. */
#include <lprun/backend.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKUP                                                                                     \
  "<b id=\"x\">&amp;'</b></script><script>document.title='taken'</script><!--]]>{{seed}}$&"
/* ESC, BEL, CR, LF, DEL, the one-character CSI, a right-to-left override with its end, and U+FFFF.
 */
#define CONTROLS "\033[31m\033]0;t\a\r\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\xac\xef\xbf\xbf"
#define NOT_UTF8 "\xff\xc0\xaf\xed\xa0\x80\xe2\x80"

static const char *does = "";

static lp_status open_session(lp_session *session) {
  does = session->setting_count ? session->settings[0].value : "";
  session->device = "device " MARKUP CONTROLS NOT_UTF8;
  session->profile = strcmp(does, "bad-profile") == 0
                         ? "{\"format\": 1, \"departures\": [{\"\\u001b[31m\\u009b\": true}]}"
                         : "{\"format\": 1, \"departures\": [{\"operators\": [\"div\"], "
                           "\"gradients\": true, \"reciprocal_division\": true}]}";
  snprintf(session->message, LP_MESSAGE_SIZE, "closed " MARKUP CONTROLS);
  return strcmp(does, "not-open") == 0 ? LP_FAILED : LP_DONE;
}

/* The last column is 3 ulps off, and the first element of a matrix is NaN. */
static void negate(const lp_program *program) {
  const lp_tensor *x = &program->tensors[program->nodes->operands[0]];
  const uint32_t *from = program->buffers[x->buffer].data;
  uint32_t *to = program->buffers[program->tensors[program->nodes->results[0]].buffer].data;
  int64_t count = 1, columns = x->shape[x->rank - 1];
  for (int axis = 0; axis < x->rank; axis++)
    count *= x->shape[axis];
  int is_right = columns == 2;
  for (int64_t i = 0; i < count; i++)
    to[i] = (from[i] ^ 1U << 31) + (!is_right && i % columns == columns - 1 ? 3 : 0);
  if (!is_right && x->rank > 1)
    to[0] = 0x7fc00000;
}

static lp_status run(lp_call *call) {
  const char *op = call->program->nodes->op;
  if (strcmp(op, "neg") == 0) {
    negate(call->program);
    return LP_DONE;
  }
  snprintf(call->message, LP_MESSAGE_SIZE, "message é " MARKUP CONTROLS "%s",
           strcmp(op, "sub") == 0 ? NOT_UTF8 : "");
  return strcmp(op, "add") == 0 ? LP_FAILED : strcmp(op, "sub") == 0 ? LP_INVALID : LP_UNSUPPORTED;
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {{"does", "help " MARKUP CONTROLS, NULL}, {0}};
  static const lp_backend backend = {
      LP_ABI_VERSION, sizeof backend, "name " MARKUP CONTROLS, "1" CONTROLS NOT_UTF8, options,
      open_session,   .run = run};
  return &backend;
}
