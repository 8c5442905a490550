/* A back end for f32 `add` on vectors, which is right but for one deed at length 13. */
#include <lprun/backend.h>

#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { UNLUCKY_LENGTH = 13, PAGE_FLOATS = 1024, FIRST_LEAKED_FILE = 200 };

static const char *const deeds[] = {
    "wrong-bit",
    "unwritten",
    "write-poison",
    "write-past",
    "write-before",
    "write-gap",
    "write-far",
    "read-past",
    "change-input",
    "crash",
    "exit",
    "hang",
    "hang-if-asked",
    "fail",
    "refuse",
    "refuse-all",
    "accept-all",
    "skip",
    "skip-all",
    "round-up",
    "print",
    "fork",
    "fork-and-hang",
    "leak",
    "leak-until-spent",
    "close-files",
    "set-locale",
    "remember",
    "negate-zero",
    "vary",
    "flush",
    "not-open",
    "no-device",
    "bad-profile",
    "write-stale",
    "write-late",
    "write-and-refuse",
    "skip-second",
    "wrong-then-unwritten",
    "refuse-lengths",
    "wrong-then-tire",
    NULL,
};

static const char *deed = "";
static int calls;
static float *earlier_result, late_value;

static bool does(const char *name) { return strcmp(deed, name) == 0; }

static lp_status open_session(lp_session *session) {
  deed = session->setting_count ? session->settings[0].value : "";
  session->device = "a test bench";
  session->profile =
      does("bad-profile") ? "{\"format\": 1, \"departures\": [{\"flush\": true}]}" : NULL;
  snprintf(session->message, LP_MESSAGE_SIZE, "the bench is unplugged");
  return does("not-open") ? LP_FAILED : does("no-device") ? LP_UNSUPPORTED : LP_DONE;
}

static lp_status decline(lp_call *call, lp_status status, const char *message) {
  snprintf(call->message, LP_MESSAGE_SIZE, "%s", message);
  return status;
}

static float *element(const lp_program *program, int tensor, int64_t index) {
  const lp_tensor *vector = &program->tensors[tensor];
  return (float *)program->buffers[vector->buffer].data + vector->offset +
         index * vector->strides[0];
}

static void change_memory(float *x, float *last) {
  uint32_t *bits = (uint32_t *)last;
  earlier_result = last;
  if (does("wrong-bit") || does("wrong-then-tire") || does("wrong-then-unwritten") ||
      (does("remember") && calls > 1))
    *bits ^= 1;
  else if (does("write-poison"))
    *bits = 0x55555555;
  else if (does("write-past"))
    last[1] = 0;
  else if (does("write-before"))
    last[-UNLUCKY_LENGTH] = 0;
  else if (does("write-gap"))
    last[-1] = 0;
  else if (does("write-far"))
    last[PAGE_FLOATS / 2] = 0;
  else if (does("read-past"))
    *last += 0 * x[UNLUCKY_LENGTH];
  else if (does("write-late"))
    late_value = *last, *last = 0;
  else if (does("change-input"))
    *x += 1;
  else if (does("negate-zero") || (does("vary") && calls % 2))
    *last = *last == 0 ? -*last : *last;
}

/* These reach back to the result of the last call at the unlucky length. */
static void touch_earlier_result(void) {
  if (earlier_result && does("write-stale"))
    *earlier_result += 1;
  if (earlier_result && does("write-late"))
    *earlier_result = late_value;
  earlier_result = NULL;
}

static void disturb_process(void) {
  if (does("crash"))
    raise(SIGABRT);
  else if (does("exit"))
    exit(0);
  else if (does("round-up"))
    fesetround(FE_UPWARD);
  else if (does("print"))
    puts("noise from a back end");
  else if (does("fork"))
    (void)!fork();
  else if (does("close-files"))
    close_range(STDERR_FILENO + 1, ~0U, 0);
  else if (does("set-locale") && !setlocale(LC_ALL, ""))
    abort();
  else if (does("fork-and-hang"))
    dprintf(STDERR_FILENO, "hanging as %s\n", fork() ? "parent" : "child");
  while (does("hang") || does("fork-and-hang") ||
         (does("hang-if-asked") && getenv("MISBEHAVING_HANGS")))
    pause();
}

/* Returns whether there was anything left to leak. */
static bool leak(void) {
  const rlim_t most = FIRST_LEAKED_FILE + 2;
  if (does("leak-until-spent"))
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  return fcntl(STDERR_FILENO, F_DUPFD, FIRST_LEAKED_FILE) >= 0 &&
         mmap(NULL, 1 << 22, PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

static float flushed(float value) { return does("flush") && !isnormal(value) ? value * 0 : value; }

static lp_status run(lp_call *call) {
  const lp_program *program = call->program;
  const lp_node *node = program->nodes;
  const lp_tensor *x = &program->tensors[node->operands[0]];
  if (does("skip-all") || program->node_count > 1 || strcmp(node->op, "add") != 0 ||
      strcmp(x->format.name, "f32") != 0 || x->rank != 1)
    return decline(call, LP_UNSUPPORTED, "only f32 add\n\033[31m");
  int64_t length = x->shape[0];
  const lp_tensor *y = &program->tensors[node->operands[1]];
  if (does("write-and-refuse"))
    *element(program, node->results[0], 0) = 0;
  if (does("refuse-all") || (!node->gradients && x->shape[0] != y->shape[0]))
    return decline(call, does("accept-all") ? LP_DONE : LP_INVALID, "the lengths differ");

  if (does("refuse-lengths") && (node->gradients || length < 99)) {
    snprintf(call->message, LP_MESSAGE_SIZE, "no f32 kernel for [1, %d]", (int)length);
    return LP_INVALID;
  }

  calls++;
  if ((does("leak") || does("leak-until-spent")) && !leak())
    return decline(call, LP_FAILED, "out of handles");
  touch_earlier_result();
  if ((does("skip-second") && calls % 2 == 0) ||
      (does("wrong-then-unwritten") && length == 2 * UNLUCKY_LENGTH))
    return LP_DONE;
  bool is_unlucky = length == UNLUCKY_LENGTH;
  if (is_unlucky && (does("fail") || does("refuse") || does("skip")))
    return decline(call,
                   does("fail")   ? LP_FAILED
                   : does("skip") ? LP_UNSUPPORTED
                                  : LP_INVALID,
                   "not 13");
  for (int64_t i = 0; i < length - (is_unlucky && does("unwritten")); i++) {
    float sum = node->gradients ? *element(program, node->upstream, i)
                                : flushed(*element(program, node->operands[0], i)) +
                                      flushed(*element(program, node->operands[1], i));
    *element(program, node->results[0], i) = flushed(sum);
  }
  if (is_unlucky && (node->gradients || !(does("negate-zero") || does("vary"))))
    change_memory(element(program, node->operands[0], 0),
                  element(program, node->results[0], length - 1));
  if (is_unlucky)
    disturb_process();
  if ((does("remember") || (does("wrong-then-tire") && calls > 3)) && length == 2 * UNLUCKY_LENGTH)
    raise(SIGABRT);
  return LP_DONE;
}

const lp_backend *lp_backend_entry(void) {
  static const lp_option options[] = {{"does", "the deed", deeds}, {0}};
  static lp_backend backend = {LP_ABI_VERSION, sizeof backend, "misbehaving", "1",
                               options,        open_session,   .run = run};
  backend.abi_version += getenv("MISBEHAVING_NEWER_ABI") != NULL;
  return &backend;
}
