/* cp.async at its least forgiving: the target is spoiled at once, and filled only when awaited. */
#include "shim.h"

enum { MOST_COPIES = 64 };

typedef struct copy {
  uint8_t *shared;
  uint8_t bytes[LP_VECTOR_BYTES];
  int group;
} copy;

/* A ring for each thread. */
static struct queue {
  copy copies[MOST_COPIES];
  int started, finished, groups;
} queues[LP_SHIM_MOST_THREADS];

void lp_shim_copy_async(uint8_t *shared, const uint8_t *global, int count) {
  struct queue *queue = &queues[lp_shim_now.thread.x];
  lp_shim_check_alignment(shared, LP_VECTOR_BYTES);
  lp_shim_check_alignment(global, LP_VECTOR_BYTES);
  if (count < 0 || count > LP_VECTOR_BYTES ||
      (size_t)(shared - lp_shim_now.shared) >= lp_shim_now.shared_bytes)
    lp_shim_fault("cp.async is out of bounds");
  if (queue->started - queue->finished == MOST_COPIES)
    lp_shim_fault("too many copies are in flight");
  copy *started = &queue->copies[queue->started++ % MOST_COPIES];
  *started = (copy){.shared = shared, .group = queue->groups};
  memcpy(started->bytes, global, count);
  memset(shared, 0xff, LP_VECTOR_BYTES);
}

void lp_shim_commit_copies(void) { queues[lp_shim_now.thread.x].groups++; }

void lp_shim_await_copies(int pending) {
  struct queue *queue = &queues[lp_shim_now.thread.x];
  for (; queue->finished < queue->started; queue->finished++) {
    const copy *oldest = &queue->copies[queue->finished % MOST_COPIES];
    if (oldest->group >= queue->groups - pending)
      break;
    memcpy(oldest->shared, oldest->bytes, LP_VECTOR_BYTES);
  }
}

bool lp_shim_forget_copies(void) {
  struct queue *queue = &queues[lp_shim_now.thread.x];
  bool in_flight = queue->finished < queue->started;
  queue->started = queue->finished = queue->groups = 0;
  return in_flight;
}
