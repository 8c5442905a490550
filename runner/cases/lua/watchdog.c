/* Ends the process when a script runs past its time, and names the line.
 *
 * An error could be caught by pcall. Nothing is being written meanwhile, and workers end with their
 * parent. */
#include "binding.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_SECONDS = 5, TICKS_A_SECOND = 10, EXIT_BROKEN_CASE = 2 };

static lua_State *volatile watched;
static volatile sig_atomic_t ticks; /* since the last renewal, which thus takes no system call */

/* Processor time, so that a busy machine breaks no case. */
static void set_timer(struct timeval period) {
  setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

/* It may run in a signal handler, so it allocates nothing. */
static void stop(lua_State *L, lua_Debug *event) {
  (void)event;
  (void)L;
  const lp_script *script = lp_script_of(watched);
  char place[LP_PLACE_SIZE], message[2 * LP_PLACE_SIZE];
  lp_sandbox_place(watched, place);
  snprintf(message, sizeof message, "lprun: %s: it ran past the time limit of %d s%s%.1000s%s",
           place, MAX_SECONDS, script->is_building ? " (in case " : "",
           script->is_building ? script->built.id : "", script->is_building ? ")" : "");
  char *end = message;
  for (; *end; end++)
    *end = (unsigned char)*end < ' ' ? ' ' : *end;
  *end++ = '\n';
  (void)!write(STDERR_FILENO, message, end - message);
  _exit(EXIT_BROKEN_CASE);
}

/* A signal may come while Lua's stack is half changed, so a hook is asked to do the work. If none
 * fires, the stack is at rest, beneath a coroutine or one long call such as a pattern match. */
static void on_tick(int signal_number) {
  (void)signal_number;
  if (!watched || ++ticks <= MAX_SECONDS * TICKS_A_SECOND)
    return;
  if (lua_gethook(watched))
    stop(watched, NULL);
  lua_sethook(watched, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

void lp_watchdog_renew(void) { ticks = 0; }

void lp_watchdog_start(lua_State *L) {
  watched = L;
  lp_watchdog_renew();
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
  set_timer((struct timeval){.tv_usec = 1000000 / TICKS_A_SECOND});
}

void lp_watchdog_stop(void) {
  set_timer((struct timeval){0});
  watched = NULL;
}
