/* Has the worker's own code serve a damaged batch. */
#include "fuzz.h"
#include "patches.h"

#include "support.h"
#include "workers/arena.h"
#include "workers/steps.h"

enum { STEPS = 3, BUFFERS = 2, BUFFER_BYTES = 5000 };

static lp_arena arena;

static bool is_inside(const void *part, size_t bytes, size_t first, size_t end) {
  size_t offset = (uintptr_t)part - (uintptr_t)arena.base;
  return offset >= first && offset <= end && bytes <= end - offset;
}

/* What a back end may rely on. */
static lp_status run(lp_call *call) {
  const lp_program *program = call->program;
  REQUIRE(is_inside(program->nodes, program->node_count * sizeof(lp_node), 0, LP_MAILBOX_BYTES));
  REQUIRE(
      is_inside(program->tensors, program->tensor_count * sizeof(lp_tensor), 0, LP_MAILBOX_BYTES));
  REQUIRE(is_inside(program->attributes, program->attribute_count * sizeof(lp_attribute), 0,
                    LP_MAILBOX_BYTES));
  for (int i = 0; i < program->buffer_count; i++) {
    const lp_buffer *buffer = &program->buffers[i];
    REQUIRE(!buffer->flags || is_inside(buffer->data, buffer->size, LP_MAILBOX_BYTES, arena.bytes));
  }
  return LP_DONE;
}

static void post_batch(void) {
  static const lp_tensor tensors[BUFFERS];
  lp_arena_release_slots(&arena);
  lp_arena_clear_steps(&arena);
  for (int step = 0; step < STEPS; step++) {
    lp_buffer buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
      buffers[i] = lp_arena_take_slot(&arena, BUFFER_BYTES / (i + 1));
      buffers[i].flags = i ? LP_BUFFER_WRITTEN : LP_BUFFER_READ;
    }
    lp_arena_post(&arena, &(lp_program){&(lp_node){.op = "neg"}, tensors, buffers, NULL, 1, BUFFERS,
                                        BUFFERS, 0});
  }
  ((lp_mailbox *)arena.base)->step_count = STEPS;
}

bool serve_request(const target *self, const char *text) {
  (void)self;
  static const lp_backend backend = {LP_ABI_VERSION, sizeof backend, "", "", .run = run};
  REQUIRE(lp_arena_open(&arena, STEPS * BUFFERS * lp_arena_slot_bytes(BUFFER_BYTES)));
  post_batch();
  apply_patches(arena.base, text);
  ((lp_mailbox *)arena.base)->is_timed = false; /* it would take long */
  lp_stepper stepper = lp_stepper_start(&backend, &(lp_session){0}, arena.base, arena.bytes);
  bool is_served = lp_stepper_run_batch(&stepper);
  lp_stepper_end(&stepper);
  lp_arena_close(&arena);
  return is_served;
}
