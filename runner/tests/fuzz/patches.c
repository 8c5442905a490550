/* Finds every word while the batch is still sound, and then sets them. */
#include "patches.h"

#include "workers/protocol.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PATCHES = 64, HEAD_WORDS = 12 };

static uint32_t *find_word(char *arena, char part, uint64_t number, uint64_t word) {
  const lp_mailbox *mailbox = (lp_mailbox *)arena;
  lp_step *step = (lp_step *)(arena + mailbox->steps[number % mailbox->step_count]);
  lp_program program = lp_step_program(step);
  const lp_buffer *last = &program.buffers[program.buffer_count - 1];
  switch (part) {
  case 'h': return (uint32_t *)arena + word % HEAD_WORDS;
  case 's': return (uint32_t *)step + word % (sizeof *step / 4);
  case 'b': return (uint32_t *)program.buffers + word % (program.buffer_count * sizeof *last / 4);
  case 'd':
    return (uint32_t *)(arena + (uintptr_t)last->data) +
           word % ((last->size + last->guard_above) / 4);
  default: return NULL;
  }
}

void apply_patches(char *arena, const char *text) {
  uint32_t *words[MOST_PATCHES], values[MOST_PATCHES];
  int count = 0;
  for (const char *line = text; *line && count < MOST_PATCHES;) {
    char *at = (char *)line + 1;
    uint64_t number = strtoull(at, &at, 10), word = strtoull(at, &at, 10);
    values[count] = strtoull(at, &at, 10);
    words[count] = find_word(arena, *line, number, word);
    count += words[count] != NULL;
    line = strchrnul(at, '\n');
    line += *line != '\0';
  }
  while (count--)
    *words[count] = values[count];
}
