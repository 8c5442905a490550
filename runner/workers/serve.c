/* Describes a back end, and then runs the steps that arrive. */
#include "serve.h"

#include "steps.h"

#include <errno.h>
#include <fcntl.h>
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
  size_t described_bytes;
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

/* ---- Turns ---- */

/* Gives the runner its turn, and waits for the next. */
static bool take_turns(void) {
  char signal_byte = 0;
  fflush(NULL);
  ssize_t count = write(LP_SOCKET_FD, &signal_byte, 1);
  if (count == 1)
    count = TEMP_FAILURE_RETRY(read(LP_SOCKET_FD, &signal_byte, 1));
  return count == 1;
}

static void serve_steps(server *self, size_t arena_bytes) {
  lp_stepper stepper = lp_stepper_start(self->backend, &self->session, self->arena, arena_bytes);
  while (take_turns())
    if (!lp_stepper_run_batch(&stepper))
      _exit(EXIT_FAILURE);
  lp_stepper_end(&stepper);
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
  server self = {backend, .arena = MAP_FAILED};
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

  if (backend ? open_backend(&self) : refuse(&self, LP_FIELD_ERROR, load_error))
    serve_steps(&self, arena.st_size);
  else
    take_turns();
  free(parsed);
  return EXIT_SUCCESS;
}
