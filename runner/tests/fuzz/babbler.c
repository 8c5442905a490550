/* babbler FILE: a worker that computes nothing, and says what the file tells it to.
 *
 * The file is its description, with tabs and line ends for zero bytes, and after a blank line the
 * patches to each of its replies. */
#include "fuzz.h"
#include "patches.h"

#include "workers/protocol.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
  static char text[MAX_INPUT_BYTES + 1];
  char *arena = mmap(NULL, lseek(LP_ARENA_FD, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED,
                     LP_ARENA_FD, 0);
  if (argc < 2 || arena == MAP_FAILED || read(open(argv[1], O_RDONLY), text, MAX_INPUT_BYTES) < 0)
    return 1;
  for (size_t i = 0; i < sizeof text; i++)
    arena[i] = text[i] == '\t' || text[i] == '\n' ? '\0' : text[i];

  lp_mailbox *mailbox = (lp_mailbox *)arena;
  for (char turn = 0; write(LP_SOCKET_FD, &turn, 1) == 1 && read(LP_SOCKET_FD, &turn, 1) == 1;) {
    for (uint32_t i = 0; i < mailbox->step_count; i++)
      ((lp_step *)(arena + mailbox->steps[i]))->status = LP_DONE;
    mailbox->finished_count = mailbox->step_count;
    apply_patches(arena, strstr(text, "\n\n") ?: "");
  }
  return 0;
}
