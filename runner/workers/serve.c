/* Describes a back end, and then runs the steps that arrive. */
#include "serve.h"

#include "protocol.h"
#include "timing.h"

#include <errno.h>
#include <fcntl.h>
#include <float.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct server {
  const lp_backend *backend;
  lp_session session;
  char *arena;
  size_t page_bytes;
  bool *is_guard; /* by page of the arena */
  size_t described_bytes;
  unsigned mode; /* of floating-point arithmetic, after `open` */
} server;

/* ---- The description ---- */

static void describe(server *self, lp_field field, const char *text) {
  size_t room = LP_DESCRIPTION_BYTES - self->described_bytes;
  if (!text || strlen(text) + 4 > room)
    return;
  char *at = self->arena + self->described_bytes;
  self->described_bytes += snprintf(at, room, "%c%c%s%c", field, '\0', text, '\0');
}

static bool refuse(server *self, lp_field field, const char *message) {
  describe(self, field, message);
  return false;
}

static void describe_backend(server *self) {
  const lp_backend *backend = self->backend;
  describe(self, LP_FIELD_NAME, backend->name);
  describe(self, LP_FIELD_VERSION, backend->version);
  for (const lp_option *option = backend->options; option && option->key; option++) {
    describe(self, LP_FIELD_OPTION, option->key);
    describe(self, LP_FIELD_HELP, option->help);
    for (const char *const *value = option->values; value && *value; value++)
      describe(self, LP_FIELD_VALUE, *value);
  }
}

static void append(char *message, const char *separator, const char *text) {
  size_t length = strlen(message);
  snprintf(message + length, LP_MESSAGE_SIZE - length, "%s%s", separator, text);
}

static bool is_listed(const lp_backend *backend, lp_setting setting, char *message) {
  const lp_option *option = backend->options;
  snprintf(message, LP_MESSAGE_SIZE, "no option %.80s; there are label, profile, worker",
           setting.key);
  for (; option && option->key && strcmp(option->key, setting.key) != 0; option++)
    append(message, ", ", option->key);
  if (!option || !option->key)
    return false;
  snprintf(message, LP_MESSAGE_SIZE, "%.80s cannot be %.80s here; it can be", setting.key,
           setting.value);
  for (const char *const *value = option->values; value && *value; value++) {
    if (strcmp(*value, setting.value) == 0)
      return true;
    append(message, value == option->values ? " " : ", ", *value);
  }
  return !option->values;
}

static bool open_backend(server *self) {
  const lp_backend *backend = self->backend;
  lp_session *session = &self->session;
  char *message = session->message;
  snprintf(message, LP_MESSAGE_SIZE,
           "it was built for ABI version %u, and this lprun has version %d", backend->abi_version,
           LP_ABI_VERSION);
  if (backend->abi_version != LP_ABI_VERSION)
    return refuse(self, LP_FIELD_ERROR, message);
  if (backend->size < sizeof *backend || !backend->name || !backend->version || !backend->run)
    return refuse(self, LP_FIELD_ERROR, "its lp_backend lacks a size, a name, a version or run");
  describe_backend(self);
  for (uint32_t i = 0; i < session->setting_count; i++)
    if (!is_listed(backend, session->settings[i], message))
      return refuse(self, LP_FIELD_ERROR, message);

  message[0] = '\0';
  lp_status status = backend->open ? backend->open(session) : LP_DONE;
  message[LP_MESSAGE_SIZE - 1] = '\0';
  if (status != LP_DONE)
    return refuse(self, status == LP_UNSUPPORTED ? LP_FIELD_UNAVAILABLE : LP_FIELD_ERROR, message);
  describe(self, LP_FIELD_DEVICE, session->device);
  describe(self, LP_FIELD_PROFILE, session->profile);
  for (const char *const *library = session->libraries; library && *library; library++)
    describe(self, LP_FIELD_LIBRARY, *library);
  return true;
}

/* ---- Steps ---- */

/* Rounding and flushing, found by trying them, which works on any processor. */
static unsigned floating_point_mode(void) {
  volatile float one = 1, nudge = 0x1.8p-24F, normal = FLT_MIN, subnormal = FLT_MIN / 2;
  return (one + nudge > one) | (-one - nudge < -one) << 1 | (normal / 2 > 0) << 2 |
         (subnormal * 2 > 0) << 3;
}

/* Small buffers keep to the same pages from step to step, so this seldom makes a system call. */
static void protect(server *self, size_t first_page, size_t end_page, bool is_guard) {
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

static void map_buffer(server *self, lp_buffer *buffer) {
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

static bool run_step(server *self, lp_step *step, uint32_t threads, bool is_timed) {
  const lp_backend *backend = self->backend;
  lp_program program = lp_step_program(step);
  for (int i = 0; i < program.buffer_count; i++)
    map_buffer(self, (lp_buffer *)&program.buffers[i]);

  lp_hosted_call hosted = {{sizeof(lp_call), threads, &self->session, &program, .state = NULL},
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

/* Enough to notice that results moved after their call had returned. */
static uint64_t checksum_results(const lp_step *step) {
  lp_program program = lp_step_program(step);
  uint64_t sum = 0;
  for (const lp_buffer *buffer = program.buffers; buffer < program.buffers + program.buffer_count;
       buffer++) {
    const uint64_t *words = buffer->data; /* the last word reaches into the guard */
    for (uint64_t i = 0; buffer->flags & LP_BUFFER_WRITTEN && i < (buffer->size + 7) / 8; i++)
      sum += words[i] ^ i;
  }
  return sum;
}

static void run_batch(server *self, pid_t worker) {
  lp_mailbox *mailbox = (lp_mailbox *)self->arena;
  uint64_t checksums[LP_MAX_STEPS];
  uint32_t earlier = 0;
  for (;; earlier++) {
    lp_step *step = (lp_step *)(self->arena + mailbox->steps[earlier]);
    bool goes_on = run_step(self, step, mailbox->threads, mailbox->is_timed);
    if (getpid() != worker) /* a back end forked, and the child came back here */
      _exit(EXIT_SUCCESS);
    if (fcntl(LP_SOCKET_FD, F_GETFD) < 0) { /* end now, or a later step would get the blame */
      fputs("lprun-worker: the back end closed files that are not its own\n", stderr);
      _exit(EXIT_FAILURE);
    }
    __atomic_store_n(&mailbox->finished_count, earlier + 1, __ATOMIC_RELEASE);
    if (!goes_on || earlier + 1 >= mailbox->step_count)
      break;
    checksums[earlier] = checksum_results(step);
  }
  while (earlier--) {
    lp_step *step = (lp_step *)(self->arena + mailbox->steps[earlier]);
    step->changed_later = checksum_results(step) != checksums[earlier];
  }
}

/* Gives the runner its turn, and waits for the next. */
static bool take_turns(void) {
  char signal_byte = 0;
  fflush(NULL);
  ssize_t count = write(LP_SOCKET_FD, &signal_byte, 1);
  if (count == 1)
    count = TEMP_FAILURE_RETRY(read(LP_SOCKET_FD, &signal_byte, 1));
  return count == 1;
}

static void serve_steps(server *self) {
  pid_t worker = getpid();
  self->mode = floating_point_mode();
  while (take_turns())
    run_batch(self, worker);
  if (self->backend->close)
    self->backend->close(&self->session);
}

static void become_expendable(void) {
  /* The lifeline ends a group, or else only a wrapper. This signal could come first and cut it. */
  if (getpgrp() != getpid())
    prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* a dump would hold the whole arena */
  /* If a leak uses up the memory, Linux is to kill the worker and spare the runner. */
  int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  (void)!write(score, "1000", 4);
  close(score);
}

int lp_worker_serve(const lp_backend *backend, const char *load_error, int setting_count,
                    char **settings) {
  become_expendable();
  struct stat arena = {0};
  server self = {backend, .page_bytes = sysconf(_SC_PAGESIZE), .arena = MAP_FAILED};
  if (fstat(LP_ARENA_FD, &arena) == 0)
    self.arena = mmap(NULL, arena.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, LP_ARENA_FD, 0);
  if (self.arena == MAP_FAILED) {
    fprintf(stderr, "lprun-worker: no arena (%s); only lprun can start a worker\n",
            strerror(errno));
    return EXIT_FAILURE;
  }
  close(LP_ARENA_FD);
  fcntl(LP_SOCKET_FD, F_SETFD, FD_CLOEXEC);

  lp_setting *parsed = calloc(setting_count + 1, sizeof *parsed);
  for (int i = 0; i < setting_count; i++) {
    char *value = settings[i];
    parsed[i].key = strsep(&value, "=");
    parsed[i].value = value ? value : "";
  }
  self.session = (lp_session){sizeof self.session, setting_count, parsed, .state = NULL};
  self.is_guard = calloc(arena.st_size / self.page_bytes + 1, sizeof *self.is_guard);

  if (backend ? open_backend(&self) : refuse(&self, LP_FIELD_ERROR, load_error))
    serve_steps(&self);
  else
    take_turns();
  free(self.is_guard);
  free(parsed);
  return EXIT_SUCCESS;
}
