/* Sorts cases by size, and deals them out to jobs. */
#include "schedule.h"

#include <omp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BATCH_BYTES = 4 << 20, SMALL_BYTES = 2 << 20, SMALL_WORK = 1 << 23 };
enum { SHORT_RUN_MILLISECONDS = 400 };

typedef struct run {
  lp_schedule *schedule;
  lp_outcome *outcomes;
  int *small, *large; /* stb_ds arrays of cases */
  ptrdiff_t next_small;
  bool is_ended, is_broken;
} run;

/* The rest is left to the reference's scratch, the back end and the system. */
size_t lp_usable_memory(void) {
  size_t bytes = (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
  char text[32] = "";
  FILE *file = fopen("/sys/fs/cgroup/memory.max", "re"); /* a container's share */
  size_t limit = file && fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
  if (file)
    fclose(file);
  struct rlimit mappable; /* ulimit -v, which batch systems set */
  getrlimit(RLIMIT_AS, &mappable);
  bytes = mappable.rlim_cur < bytes ? mappable.rlim_cur : bytes;
  return (limit && limit < bytes ? limit : bytes) / 4 * 3;
}

bool lp_case_is_large(const lp_case *described) {
  return lp_trial_slot_bytes(described) > SMALL_BYTES || lp_case_work(described) > SMALL_WORK;
}

bool lp_case_open_arena(const lp_case *described, lp_arena *arena) {
  size_t bytes = lp_trial_slot_bytes(described);
  return bytes <= lp_usable_memory()
             ? lp_arena_open(arena, bytes)
             : lp_fail("%s needs more memory than this machine has", described->id);
}

bool lp_outcome_skip_oversize(lp_outcome *outcome, const lp_case *described, size_t usable) {
  size_t bytes = lp_trial_slot_bytes(described);
  if (bytes <= usable)
    return false;
  char *reason =
      lp_print("it needs %zu MiB, and this machine has memory for %zu", bytes >> 20, usable >> 20);
  lp_outcome_skip(outcome, -1, reason);
  free(reason);
  return true;
}

bool lp_schedule_open(lp_schedule *schedule) {
  size_t most = BATCH_BYTES, usable = lp_usable_memory();
  LP_EACH(described, schedule->corpus->cases) {
    size_t bytes = lp_trial_slot_bytes(described);
    most = bytes > most && bytes <= usable ? bytes : most;
    if (bytes > usable)
      lp_note("%s: %s is too large for this machine's memory", described->path, described->id);
  }
  return lp_arena_open(&schedule->arena, most);
}

void lp_schedule_close(lp_schedule *schedule) { lp_arena_close(&schedule->arena); }

static void report(run *state, int index) {
  lp_schedule *schedule = state->schedule;
  if (schedule->on_outcome &&
      !schedule->on_outcome(schedule->context, index, &state->outcomes[index]))
    state->is_ended = true;
}

static void sort_cases(run *state) {
  const lp_case *cases = state->schedule->corpus->cases;
  size_t usable = lp_usable_memory();
  for (int index = 0; index < arrlen(cases); index++) {
    lp_outcome *outcome = &state->outcomes[index];
    if (outcome->verdict != LP_NOT_RUN ||
        lp_outcome_skip_oversize(outcome, &cases[index], usable)) {
      report(state, index);
    } else if (lp_case_is_large(&cases[index])) {
      arrput(state->large, index);
    } else {
      arrput(state->small, index);
    }
  }
}

/* Returns how many cases it took. One that repeats goes alone. */
static int take_batch(run *state, const int **batch) {
  const lp_case *cases = state->schedule->corpus->cases;
  size_t bytes = 0;
  int count = 0;
#pragma omp critical(schedule)
  if (!state->is_ended && state->next_small < arrlen(state->small)) {
    *batch = &state->small[state->next_small];
    for (; count < LP_MAX_BATCH && state->next_small < arrlen(state->small); count++) {
      const lp_case *next = &cases[state->small[state->next_small]];
      bytes += lp_trial_slot_bytes(next);
      if (count > 0 && (bytes > BATCH_BYTES || next->repeats > 1 || cases[**batch].repeats > 1))
        break;
      state->next_small++;
    }
  }
  return count;
}

static void run_batch(run *state, lp_job *job, const int *batch, int count) {
  lp_assignment cases[LP_MAX_BATCH];
  for (int i = 0; i < count; i++)
    cases[i] =
        (lp_assignment){&state->schedule->corpus->cases[batch[i]], &state->outcomes[batch[i]]};
  bool ok =
      (job->arena->base || lp_arena_open(job->arena, BATCH_BYTES)) && lp_job_run(job, cases, count);
#pragma omp critical(schedule)
  {
    state->is_broken |= !ok;
    state->is_ended |= !ok;
    for (int i = 0; i < count; i++)
      if (state->is_ended)
        lp_outcome_clear(cases[i].outcome);
      else
        report(state, batch[i]);
  }
}

/* An interpreter takes longer to start than a short run lasts, so a further one waits to see. */
static void await_long_run(run *state) {
  bool has_cases = true;
  for (int waited = 0; has_cases && waited < SHORT_RUN_MILLISECONDS; waited++) {
    usleep(1000);
#pragma omp critical(schedule)
    has_cases = !state->is_ended && state->next_small < arrlen(state->small);
  }
}

static void run_small_cases(run *state, lp_job *first_job) {
  lp_job model = *first_job;
  omp_set_num_threads((int)lp_min(state->schedule->jobs, 1 + arrlen(state->small) / LP_MAX_BATCH));
#pragma omp parallel
  {
    omp_set_num_threads(1);
    lp_arena arena = {0};
    lp_process process = {0};
    lp_job own = model;
    own.arena = &arena;
    own.process = &process;
    lp_job *job = omp_get_thread_num() == 0 ? first_job : &own;
    if (job == &own && job->target && job->target->launch.is_python)
      await_long_run(state);
    const int *batch = NULL;
    for (int count; (count = take_batch(state, &batch));)
      run_batch(state, job, batch, count);
    lp_job_close(&own);
    lp_arena_close(&arena);
  }
}

bool lp_schedule_run(lp_schedule *schedule, const lp_target *target, lp_process *process,
                     lp_outcome *outcomes) {
  run state = {.schedule = schedule, .outcomes = outcomes};
  lp_job job = {target, schedule->seed, 1, .arena = &schedule->arena, .process = process};
  sort_cases(&state);
  run_small_cases(&state, &job);

  job.threads = schedule->jobs;
  omp_set_num_threads(schedule->jobs);
  for (ptrdiff_t i = 0; i < arrlen(state.large) && !state.is_ended; i++)
    run_batch(&state, &job, &state.large[i], 1);
  lp_job_close(&job);
  arrfree(state.small);
  arrfree(state.large);
  return !state.is_broken;
}
