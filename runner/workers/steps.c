/* Checks each step, guards its buffers, and has the back end run it. */
#include "steps.h"

#include "serve.h"
#include "timing.h"

#include <fcntl.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Rounding and flushing, found by trying them, which works on any processor. */
static unsigned floating_point_mode(void) {
  volatile float one = 1, nudge = 0x1.8p-24F, normal = FLT_MIN, subnormal = FLT_MIN / 2;
  return (one + nudge > one) | (-one - nudge < -one) << 1 | (normal / 2 > 0) << 2 |
         (subnormal * 2 > 0) << 3;
}

lp_stepper lp_stepper_start(const lp_backend *backend, lp_session *session, char *arena,
                            size_t arena_bytes) {
  size_t page_bytes = sysconf(_SC_PAGESIZE);
  return (lp_stepper){backend,
                      session,
                      arena,
                      arena_bytes,
                      page_bytes,
                      calloc(arena_bytes / page_bytes + 1, sizeof(bool)),
                      floating_point_mode(),
                      getpid()};
}

void lp_stepper_end(lp_stepper *self) { free(self->is_guard); }

/* ---- Checks: an earlier call may have written anywhere, or the runner be of another version ----
 */

static bool is_slot(const lp_stepper *self, const lp_buffer *buffer) {
  size_t offset = (uintptr_t)buffer->data, page = self->page_bytes;
  if (!offset)
    return !buffer->flags;
  size_t end = offset + buffer->size + buffer->guard_above;
  return offset < self->arena_bytes && buffer->size < self->arena_bytes &&
         offset >= LP_MAILBOX_BYTES + page + buffer->guard_below &&
         end + page <= self->arena_bytes && offset % sizeof(uint64_t) == 0 &&
         (offset - buffer->guard_below) % page == 0 && end % page == 0;
}

/* Steps follow each other, so each one's place is known. */
static bool is_step(const lp_stepper *self, uint32_t number, size_t place) {
  const lp_step *step = (lp_step *)(self->arena + place);
  if (number >= LP_MAX_STEPS || ((lp_mailbox *)self->arena)->steps[number] != place ||
      place + sizeof *step > LP_MAILBOX_BYTES ||
      (step->node_count | step->tensor_count | step->buffer_count | step->attribute_count) < 0 ||
      place + lp_step_bytes(step) > LP_MAILBOX_BYTES)
    return false;
  const lp_buffer *buffers = lp_step_program(step).buffers;
  for (int i = 0; i < step->buffer_count; i++)
    if (!is_slot(self, &buffers[i]))
      return false;
  return true;
}

/* ---- Steps ---- */

/* Small buffers keep to the same pages from step to step, so this seldom makes a system call. */
static void protect(lp_stepper *self, size_t first_page, size_t end_page, bool is_guard) {
  size_t count = end_page - first_page;
  if (!memchr(self->is_guard + first_page, !is_guard, count))
    return;
  if (mprotect(self->arena + first_page * self->page_bytes, count * self->page_bytes,
               is_guard ? PROT_NONE : PROT_READ | PROT_WRITE) != 0) {
    perror("lprun-worker: mprotect");
    _exit(EXIT_FAILURE);
  }
  memset(self->is_guard + first_page, is_guard, count);
}

static void map_buffer(lp_stepper *self, lp_buffer *buffer) {
  size_t offset = (uintptr_t)buffer->data;
  if (!offset)
    return;
  size_t first = (offset - buffer->guard_below) / self->page_bytes;
  size_t end = (offset + buffer->size + buffer->guard_above) / self->page_bytes;
  protect(self, first - 1, first, true);
  protect(self, first, end, false);
  protect(self, end, end + 1, true);
  buffer->data = self->arena + offset;
}

typedef struct timed_call {
  const lp_backend *backend;
  lp_call *call;
  lp_status *status;
} timed_call;

static double run_timed(void *context) {
  const timed_call *timed = context;
  timed->call->seconds = 0;
  *timed->status = timed->backend->run(timed->call);
  return *timed->status == LP_DONE ? timed->call->seconds : -1;
}

static bool run_step(lp_stepper *self, lp_step *step, uint32_t threads, bool is_timed) {
  const lp_backend *backend = self->backend;
  lp_program program = lp_step_program(step);
  for (int i = 0; i < program.buffer_count; i++)
    map_buffer(self, (lp_buffer *)&program.buffers[i]);

  lp_hosted_call hosted = {{sizeof(lp_call), threads, self->session, &program, .state = NULL},
                           .hint = step->hint};
  lp_call *call = &hosted.call;
  lp_status status = backend->prepare ? backend->prepare(call) : LP_DONE;
  if (status == LP_DONE)
    status = backend->run(call);
  if (status == LP_DONE && is_timed)
    step->seconds = lp_median_seconds(run_timed, &(timed_call){backend, call, &status});
  if (status == LP_DONE && backend->fetch)
    status = backend->fetch(call);
  step->status = status;
  step->is_unharmed = hosted.is_unharmed;
  if (status != LP_DONE)
    memcpy(step->message, call->message, LP_MESSAGE_SIZE);
  if (backend->release)
    backend->release(call);
  step->changed_mode = floating_point_mode() != self->mode;
  return !lp_step_spends_worker(step);
}

/* Not so if slots overlap, and one's guard page lies in another. */
static bool is_readable(const lp_stepper *self, const lp_buffer *buffer) {
  size_t offset = (char *)buffer->data - self->arena, page = self->page_bytes;
  size_t first = offset / page, end = (offset + buffer->size + page - 1) / page;
  return !memchr(self->is_guard + first, true, end - first);
}

/* Enough to notice that results moved after their call had returned. */
static uint64_t checksum_results(const lp_stepper *self, const lp_step *step) {
  lp_program program = lp_step_program(step);
  uint64_t sum = 0;
  for (const lp_buffer *buffer = program.buffers; buffer < program.buffers + program.buffer_count;
       buffer++) {
    const uint64_t *words = buffer->data; /* the last word reaches into the guard */
    bool is_result = buffer->flags & LP_BUFFER_WRITTEN && is_readable(self, buffer);
    for (uint64_t i = 0; is_result && i < (buffer->size + 7) / 8; i++)
      sum += words[i] ^ i;
  }
  return sum;
}

bool lp_stepper_run_batch(lp_stepper *self) {
  lp_mailbox *mailbox = (lp_mailbox *)self->arena;
  uint64_t checksums[LP_MAX_STEPS];
  uint32_t earlier = 0;
  for (size_t place = sizeof *mailbox;; earlier++) {
    if (!is_step(self, earlier, place)) {
      fprintf(stderr, "lprun-worker: step %u of its batch is damaged\n", earlier + 1);
      return false;
    }
    lp_step *step = (lp_step *)(self->arena + place);
    place += lp_step_bytes(step);
    bool goes_on = run_step(self, step, mailbox->threads, mailbox->is_timed);
    if (getpid() != self->worker) /* a back end forked, and the child came back here */
      _exit(EXIT_SUCCESS);
    if (fcntl(LP_SOCKET_FD, F_GETFD) < 0) { /* end now, or a later step would get the blame */
      fputs("lprun-worker: the back end closed files that are not its own\n", stderr);
      _exit(EXIT_FAILURE);
    }
    __atomic_store_n(&mailbox->finished_count, earlier + 1, __ATOMIC_RELEASE);
    if (!goes_on || earlier + 1 >= mailbox->step_count)
      break;
    checksums[earlier] = checksum_results(self, step);
  }
  while (earlier--) {
    lp_step *step = (lp_step *)(self->arena + mailbox->steps[earlier]);
    step->changed_later = checksum_results(self, step) != checksums[earlier];
  }
  return true;
}
