/* Lays out guarded slots and the mailbox. */
#include "arena.h"

#include "support.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64, LEAST_GUARD_BYTES = 256 };

static size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

/* A slot is a guard page and an odd number of others, and its buffer lies near its end. So guard
 * pages are always even ones, and most stay as they are from one batch to the next. */
size_t lp_arena_slot_bytes(size_t size) {
  size_t page = getpagesize();
  return round_up(page + round_up(size, ALIGNMENT) + 2 * (size_t)LEAST_GUARD_BYTES, 2 * page);
}

bool lp_arena_open(lp_arena *arena, size_t slot_bytes) {
  *arena = (lp_arena){.bytes = LP_MAILBOX_BYTES + slot_bytes + getpagesize()};
  int fd = memfd_create("lprun-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  arena->fd = fcntl(fd, F_DUPFD_CLOEXEC, LP_ARENA_FD + 1); /* clear of the worker's numbers */
  void *base = MAP_FAILED;
  if (fd >= 0 && ftruncate(fd, (off_t)arena->bytes) == 0 &&
      fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
    base = mmap(NULL, arena->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (base == MAP_FAILED) {
    lp_fail("cannot share %zu MiB with a worker: %s", arena->bytes >> 20, strerror(errno));
    close(arena->fd);
  } else {
    arena->base = base;
  }
  close(fd);
  return arena->base != NULL;
}

void lp_arena_close(lp_arena *arena) {
  if (!arena->base)
    return;
  munmap(arena->base, arena->bytes);
  close(arena->fd);
  arena->base = NULL;
}

void lp_arena_release_slots(lp_arena *arena) { arena->next_slot = LP_MAILBOX_BYTES; }

lp_buffer lp_arena_take_slot(lp_arena *arena, size_t size) {
  size_t start = arena->next_slot + getpagesize();
  size_t end = arena->next_slot += lp_arena_slot_bytes(size);
  size_t offset = end - LEAST_GUARD_BYTES - round_up(size, ALIGNMENT);
  assert(end < arena->bytes);
  return (lp_buffer){arena->base + offset, size, .guard_below = offset - start,
                     .guard_above = end - offset - size};
}

void lp_arena_clear_steps(lp_arena *arena) {
  arena->next_step = sizeof(lp_mailbox);
  arena->step_count = 0;
}

/* The limit on a fused case's nodes keeps one step under half of the mailbox. */
bool lp_arena_has_step_room(const lp_arena *arena) {
  return arena->step_count < LP_MAX_STEPS && arena->next_step < LP_MAILBOX_BYTES / 2;
}

static void copy_part(const void *to, const void *from, size_t bytes) {
  if (bytes)
    memcpy((void *)to, from, bytes);
}

lp_step *lp_arena_post(lp_arena *arena, const lp_program *program) {
  lp_step *step = (lp_step *)(arena->base + arena->next_step);
  *step = (lp_step){program->node_count, program->tensor_count, program->buffer_count,
                    program->attribute_count, .status = LP_FAILED};
  ((lp_mailbox *)arena->base)->steps[arena->step_count++] = arena->next_step;
  arena->next_step += lp_step_bytes(step);

  lp_program posted = lp_step_program(step);
  copy_part(posted.nodes, program->nodes, program->node_count * sizeof(lp_node));
  copy_part(posted.tensors, program->tensors, program->tensor_count * sizeof(lp_tensor));
  copy_part(posted.attributes, program->attributes,
            program->attribute_count * sizeof(lp_attribute));
  for (int i = 0; i < program->buffer_count; i++) {
    lp_buffer buffer = program->buffers[i];
    uintptr_t offset = buffer.flags ? (char *)buffer.data - arena->base : 0;
    memcpy(&buffer.data, &offset, sizeof offset);
    copy_part(&posted.buffers[i], &buffer, sizeof buffer);
  }
  return step;
}
