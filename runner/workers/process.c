/* Spawns workers (a fork after OpenMP has run would hang) and waits for their turns. */
#include "process.h"

#include "timing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, CLOSE_SECONDS = 10, LEAST_START_SECONDS = 60 };

static bool has_exited(const lp_process *process) {
  siginfo_t info = {0};
  return waitid(P_PID, process->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void lp_process_stop(lp_process *process, bool lets_close) {
  if (!process->pid)
    return;
  close(process->socket);
  double deadline = lp_seconds() + (lets_close ? CLOSE_SECONDS : 0);
  while (!has_exited(process) && lp_seconds() < deadline)
    usleep(100);
  kill(process->leads_group ? -process->pid : process->pid, SIGKILL);
  kill(process->pid, SIGKILL); /* in case it left its group */

  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
  process->pid = 0;
  close(process->lifeline);
  if (WIFSIGNALED(status))
    snprintf(process->ending, sizeof process->ending, "the worker died of signal %d (%s)",
             WTERMSIG(status), strsignal(WTERMSIG(status)));
  else
    snprintf(process->ending, sizeof process->ending, "the worker exited with status %d",
             WEXITSTATUS(status));
}

/* The clock starts again whenever one more of `step_count` steps is finished. */
static lp_turn await_turn(lp_process *process, double timeout, const lp_mailbox *mailbox,
                          uint32_t step_count) {
  uint32_t seen = 0;
  for (double deadline = lp_seconds() + timeout;;) {
    char byte;
    bool is_readable = poll(&(struct pollfd){process->socket, POLLIN, 0}, 1, POLL_MILLISECONDS) > 0;
    if (is_readable && read(process->socket, &byte, 1) == 1)
      return LP_TURN_ANSWERED;
    /* A child of the worker's may hold the socket open. */
    if (is_readable || has_exited(process)) {
      lp_process_stop(process, true);
      return LP_TURN_DIED;
    }
    uint32_t finished = __atomic_load_n(&mailbox->finished_count, __ATOMIC_ACQUIRE);
    if (finished > seen && finished <= step_count) {
      seen = finished;
      deadline = lp_seconds() + timeout;
    } else if (lp_seconds() > deadline) {
      lp_process_stop(process, false);
      snprintf(process->ending, sizeof process->ending, "no answer within %g s", timeout);
      return LP_TURN_HUNG;
    }
  }
}

static int spawn(lp_process *process, const lp_launch *launch, int socket, int arena,
                 int lifeline) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, LP_SOCKET_FD);
  posix_spawn_file_actions_adddup2(&actions, arena, LP_ARENA_FD);
  posix_spawn_file_actions_adddup2(&actions, lifeline, LP_LIFELINE_FD);
  /* Whatever a back end prints stays out of the reports. */
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  process->leads_group = !launch->is_wrapped;
  if (process->leads_group) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  int error = posix_spawnp(&process->pid, launch->arguments[0], &actions, &attributes,
                           launch->arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/* However the runner dies, its end of the pipe closes, and Linux then signals the owner of the
 * other end. So the worker dies with all that it started, even while it hangs or is still loading.
 */
static void tie(const lp_process *process, int lifeline) {
  fcntl(lifeline, F_SETOWN, process->leads_group ? -process->pid : process->pid);
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
}

lp_turn lp_process_start(lp_process *process, const lp_launch *launch, lp_arena *arena) {
  int sockets[2] = {-1, -1}, lifeline[2] = {-1, -1};
  bool is_connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 &&
                      pipe2(lifeline, O_CLOEXEC) == 0;
  /* Clear of the numbers that the worker's other files get first. */
  int far_end = is_connected ? fcntl(lifeline[0], F_DUPFD_CLOEXEC, LP_LIFELINE_FD + 1) : -1;
  int error = far_end >= 0 ? spawn(process, launch, sockets[1], arena->fd, far_end) : errno;
  if (!error)
    tie(process, far_end);
  close(sockets[1]);
  close(lifeline[0]);
  close(far_end);
  process->socket = sockets[0];
  process->lifeline = lifeline[1];
  if (error) {
    close(sockets[0]);
    close(lifeline[1]);
    process->pid = 0;
    snprintf(process->ending, sizeof process->ending, "cannot start %.50s: %s",
             launch->arguments[0], strerror(error));
    return LP_TURN_DIED;
  }
  return await_turn(process, fmax(launch->timeout, LEAST_START_SECONDS), (lp_mailbox *)arena->base,
                    0);
}

lp_turn lp_process_run(lp_process *process, const lp_launch *launch, lp_arena *arena, int threads,
                       bool is_timed, uint32_t *finished) {
  lp_mailbox *mailbox = (lp_mailbox *)arena->base;
  mailbox->step_count = arena->step_count;
  mailbox->threads = threads;
  mailbox->is_timed = is_timed;
  mailbox->finished_count = 0;
  send(process->socket, "", 1, MSG_NOSIGNAL);
  lp_turn turn = await_turn(process, launch->timeout, mailbox, arena->step_count);

  /* The worker can write anything here, and one that did not answer did not finish. */
  uint32_t most = arena->step_count - (turn != LP_TURN_ANSWERED);
  *finished = __atomic_load_n(&mailbox->finished_count, __ATOMIC_ACQUIRE);
  if (*finished > most)
    *finished = most;
  return turn;
}
