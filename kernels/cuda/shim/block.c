/* Runs a block's threads as coroutines.
 *
 * Each warp runs as far ahead as barriers let it, and every other block takes its warps in reverse.
 * So a missing barrier gives a wrong result, and does so every time. */

/* The fortified longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "shim.h"

#include <setjmp.h>
#include <ucontext.h>

#if __has_include(<sanitizer/common_interface_defs.h>)
#include <sanitizer/common_interface_defs.h>
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#define TELL_SANITIZER(function, ...) (function ? function(__VA_ARGS__) : (void)0)
#else
#define TELL_SANITIZER(function, ...) (void)0
#endif

enum { STACK_BYTES = 128 * 1024, MOST_WARPS = LP_SHIM_MOST_THREADS / LP_WARP_LANES };

/* A stack to run on. makecontext enters it once; jumps do the rest, as they need no system call. */
typedef struct fiber {
  jmp_buf resume;
  bool started;
  const void *stack;
  size_t stack_bytes;
} fiber;

typedef enum thread_state { UNSTARTED, READY, AT_WARP, AT_BARRIER, ENDED } thread_state;

typedef struct warp {
  lp_shim_instruction *instruction;
  void *operands[LP_WARP_LANES];
  int arrived;
} warp;

static struct block {
  lp_shim_kernel *kernel;
  const void *parameters;
  int64_t first_block;
  int threads, turn, at_barrier, ended, fibers_used;
  const char *fault;
  thread_state states[LP_SHIM_MOST_THREADS];
  fiber *fibers[LP_SHIM_MOST_THREADS];
  warp warps[MOST_WARPS];
} block;

static _Alignas(64) char stacks[LP_SHIM_MOST_THREADS][STACK_BYTES];
static fiber fibers[LP_SHIM_MOST_THREADS], launcher, *running = &launcher, *left;

lp_shim_context lp_shim_now;

static void run_threads(void);

static void note_arrival(void *fake_stack) {
  (void)fake_stack;
  TELL_SANITIZER(__sanitizer_finish_switch_fiber, fake_stack, &left->stack, &left->stack_bytes);
}

static void enter(fiber *target) {
  static ucontext_t context;
  target->started = true;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = (void *)target->stack, .ss_size = target->stack_bytes};
  makecontext(&context, run_threads, 0);
  setcontext(&context);
}

static void switch_to(fiber *target) {
  static void *fake_stacks[LP_SHIM_MOST_THREADS + 1];
  void **fake_stack = &fake_stacks[running == &launcher ? LP_SHIM_MOST_THREADS : running - fibers];
  if (target == running)
    return;
  if (_setjmp(running->resume)) {
    note_arrival(*fake_stack);
    return;
  }
  left = running;
  running = target;
  TELL_SANITIZER(__sanitizer_start_switch_fiber, fake_stack, target->stack, target->stack_bytes);
  if (target == &launcher || target->started)
    _longjmp(target->resume, 1);
  enter(target);
}

void lp_shim_fault(const char *reason) {
  block.fault = reason;
  for (int i = 0; i < block.fibers_used; i++)
    fibers[i].started = false;
  switch_to(&launcher);
  __builtin_unreachable();
}

static int thread_of_turn(int turn) {
  return lp_shim_now.block.x % 2 ? block.threads - 1 - turn : turn;
}

/* Another lane of this warp if one can run, else the next thread that can. */
static int choose_thread(void) {
  int first_lane = block.turn / LP_WARP_LANES * LP_WARP_LANES;
  for (int i = 0; i < block.threads; i++) {
    int turn = i < LP_WARP_LANES ? first_lane + (block.turn + i) % LP_WARP_LANES
                                 : (first_lane + i) % block.threads;
    if (block.states[thread_of_turn(turn)] <= READY) {
      block.turn = turn;
      return thread_of_turn(turn);
    }
  }
  lp_shim_fault("threads wait for others that never arrive");
}

/* Passes on to a thread that can run. One that has not started takes `spare`, if that is given. */
static void yield(fiber *spare) {
  int thread = choose_thread();
  lp_shim_now.thread.x = thread;
  if (block.states[thread] == UNSTARTED) {
    if (!spare) {
      spare = &fibers[block.fibers_used];
      spare->stack = stacks[block.fibers_used++];
      spare->stack_bytes = STACK_BYTES;
    }
    block.fibers[thread] = spare;
    block.states[thread] = READY;
  }
  switch_to(block.fibers[thread]);
}

/* A fiber runs one thread after another, so kernels without barriers never change stacks. */
static void run_threads(void) {
  note_arrival(NULL);
  for (;;) {
    block.kernel(block.parameters, block.first_block);
    if (lp_shim_forget_copies())
      lp_shim_fault("a thread ended with copies in flight");
    block.states[lp_shim_now.thread.x] = ENDED;
    if (++block.ended == block.threads)
      switch_to(&launcher);
    else
      yield(running);
  }
}

const char *lp_shim_run_block(lp_shim_kernel *kernel, const void *parameters, int64_t first_block,
                              int threads) {
  block = (struct block){
      .kernel = kernel, .parameters = parameters, .first_block = first_block, .threads = threads};
  yield(NULL);
  return block.fault;
}

void lp_shim_sync_block(void) {
  block.states[lp_shim_now.thread.x] = AT_BARRIER;
  if (++block.at_barrier == block.threads) {
    block.at_barrier = block.turn = 0;
    for (int thread = 0; thread < block.threads; thread++)
      block.states[thread] = READY;
  }
  yield(NULL);
}

void lp_shim_sync_warp(lp_shim_instruction *instruction, void *operands) {
  unsigned thread = lp_shim_now.thread.x, lane = thread % LP_WARP_LANES;
  warp *group = &block.warps[thread / LP_WARP_LANES];
  if (group->arrived && group->instruction != instruction)
    lp_shim_fault("the lanes of a warp reach different instructions");
  group->instruction = instruction;
  group->operands[lane] = operands;
  if (++group->arrived < LP_WARP_LANES) {
    block.states[thread] = AT_WARP;
    yield(NULL);
    return;
  }
  instruction(group->operands);
  group->arrived = 0;
  for (int i = 0; i < LP_WARP_LANES; i++)
    block.states[thread - lane + i] = READY;
}
