/* The memory that the runner shares with one worker. It lives long, as fresh pages are dear. */
#ifndef LPRUN_RUNNER_WORKERS_ARENA_H
#define LPRUN_RUNNER_WORKERS_ARENA_H

#include "protocol.h"

#include <stdbool.h>

typedef struct lp_arena {
  int fd;
  char *base; /* NULL until it is opened */
  size_t bytes;
  size_t next_slot, next_step; /* offsets */
  uint32_t step_count;
} lp_arena;

/* What a buffer of this size takes from an arena, guards included. */
size_t lp_arena_slot_bytes(size_t size);

/* Makes room for slots of this many bytes in all. On failure, says why. */
bool lp_arena_open(lp_arena *arena, size_t slot_bytes);
void lp_arena_close(lp_arena *arena);

void lp_arena_release_slots(lp_arena *arena);
lp_buffer lp_arena_take_slot(lp_arena *arena, size_t size);

void lp_arena_clear_steps(lp_arena *arena);
/* Whether there is surely room for one more step. */
bool lp_arena_has_step_room(const lp_arena *arena);
/* Copies a program whose buffers are this arena's slots into the mailbox. */
lp_step *lp_arena_post(lp_arena *arena, const lp_program *program);

#endif
