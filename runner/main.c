/* lprun: judges low-precision tensor kernels against exact arithmetic. */
#include "commands/options.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  lp_options options;
  lp_options_parse(&options, argc, argv);
  /* Workers inherit this: their idle threads would otherwise spin while the reference works. A
   * benchmark leaves a library its own best setting. */
  if (options.command != lp_command_bench)
    setenv("OMP_WAIT_POLICY", "passive", false);
  signal(SIGCHLD, SIG_DFL); /* were it ignored, a worker's end could not be read */

  int status = options.command(&options);
  lp_options_free(&options);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    lp_fail("standard output: %s", strerror(errno));
    return LP_EXIT_BROKEN;
  }
  return status;
}
