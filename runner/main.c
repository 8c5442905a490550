/* lprun: judges low-precision tensor kernels against exact arithmetic. */
#include "commands/bundled.h"
#include "commands/complete.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The runner and its workers take turns, so threads that spin while idle hold up the other side.
 * OpenMP reads its policy as it loads, hence the fresh start; workers inherit the setting. */
static void let_idle_threads_sleep(char **argv) {
  if (getenv("OMP_WAIT_POLICY"))
    return;
  char *program = realpath("/proc/self/exe", NULL);
  setenv("OMP_WAIT_POLICY", "passive", true);
  execv(program, argv);
  free(program);
}

/* A closed standard stream would lend its number to a report or to a worker's socket. Standard
 * output stays unwritable, which is an error in the end. */
static void reserve_standard_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0)
      open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
  reserve_standard_streams();
  if (argc > 1 && strcmp(argv[1], "--complete") == 0)
    return lp_complete(argc - 2, argv + 2);
  lp_options options;
  lp_options_parse(&options, argc, argv);
  /* A benchmark leaves each library its own best setting. */
  if (options.command != lp_command_bench)
    let_idle_threads_sleep(argv);
  signal(SIGCHLD, SIG_DFL); /* were it ignored, a worker's end could not be read */
  /* A case mixes small blocks with large ones, and each of those would empty the fast bins. */
  mallopt(M_MXFAST, 0);
  if (sodium_init() < 0) {
    lp_fail("libsodium does not start");
    return LP_EXIT_BROKEN;
  }

  lp_bundled_resolve(&options);
  int status = options.command(&options);
  lp_options_free(&options);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    lp_fail("standard output: %s", strerror(errno));
    return LP_EXIT_BROKEN;
  }
  return status;
}
