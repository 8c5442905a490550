/* Runs cases in waves: each round trip carries every node whose operands the reference has. */
#include "job.h"

#include <stdlib.h>

typedef struct sent {
  lp_trial *trial;
  lp_span span;
  const lp_step *step;
} sent;

typedef enum pace {
  IN_WAVES,
  STEP_BY_STEP, /* so that a stray write is laid at the right node's door */
} pace;

typedef enum ending { ALL_ENDED, WORKER_LOST, ABANDONED } ending;

static void stop_worker(lp_job *job) {
  lp_process_stop(job->process, false);
  job->recent_count = 0;
}

static sent *stage_wave(lp_job *job, lp_trial *trials, int count, pace speed) {
  sent *wave = NULL;
  lp_arena_clear_steps(job->arena);
  for (lp_trial *trial = trials; trial < trials + count; trial++) {
    trial->wave++;
    for (lp_span span; lp_arena_has_step_room(job->arena) && lp_trial_next_span(trial, &span);) {
      lp_trial_prepare(trial, span);
      arrput(wave,
             ((sent){trial, span, job->target ? lp_trial_post(trial, span, job->arena) : NULL}));
      if (speed == STEP_BY_STEP)
        break;
    }
  }
  return wave;
}

static void blame(const sent *step, const char *kind, const char *reason) {
  lp_outcome_fail(step->trial->outcome, kind, step->span.first + step->span.count - 1, "%s",
                  reason);
  step->trial->is_stopped = true;
}

/* Returns whether the worker can go on. */
static bool run_wave(lp_job *job, sent *wave) {
  uint32_t count = (uint32_t)arrlen(wave), finished = count;
  lp_turn turn = LP_TURN_ANSWERED;
  if (job->target)
    turn = lp_process_run(job->process, &job->target->launch, job->arena, job->threads, false,
                          &finished);

  bool is_spent = false;
  for (uint32_t i = 0; i < finished; i++) {
    const lp_step *step = wave[i].step;
    is_spent |= step && lp_step_spends_worker(step);
    if (!wave[i].trial->is_stopped)
      lp_trial_judge(wave[i].trial, wave[i].span, step);
    wave[i].trial->is_stopped |= step && step->changed_mode;
  }
  if (turn != LP_TURN_ANSWERED)
    blame(&wave[finished], turn == LP_TURN_HUNG ? LP_KIND_HANG : LP_KIND_CRASH,
          job->process->ending);
  else if (finished < count && !is_spent)
    blame(&wave[finished], LP_KIND_CRASH, "the worker answered out of turn");
  return finished == count && !is_spent;
}

static void remember(lp_job *job, const lp_case *described) {
  job->recent[job->recent_count++ % LP_HISTORY] = described->id;
}

/* If the worker is lost, the trials that had not failed by then are left as not run. */
static ending run_trials(lp_job *job, lp_trial *trials, int count, pace speed) {
  if (job->target && !job->process->pid &&
      !lp_target_restart(job->target, job->process, job->arena))
    return ABANDONED;
  lp_arena_release_slots(job->arena);
  for (int i = 0; i < count; i++)
    lp_trial_begin(&trials[i], job->arena, job->seed);

  ending end = ALL_ENDED;
  for (sent *wave; end == ALL_ENDED && (wave = stage_wave(job, trials, count, speed));) {
    end = run_wave(job, wave) ? ALL_ENDED : WORKER_LOST;
    LP_EACH(step, wave) { arrfree(step->span.uses); }
    arrfree(wave);
  }
  bool is_lost = end == WORKER_LOST;
  for (lp_trial *trial = trials; trial < trials + count; trial++) {
    trial->is_stopped |= is_lost;
    lp_trial_end(trial);
    if (is_lost && trial->outcome->verdict != LP_FAILED_CASE)
      lp_outcome_clear(trial->outcome);
    end = trial->is_broken ? ABANDONED : end;
  }
  if (is_lost)
    lp_process_stop(job->process, false);
  return end;
}

static lp_trial new_trial(const lp_job *job, lp_assignment assigned) {
  return (lp_trial){assigned.described,
                    assigned.outcome,
                    job->target ? job->target->profile : NULL,
                    LP_POISON,
                    .keeps_evidence = job->target && job->target->keeps_evidence,
                    .is_surveyed = job->target && job->target->is_surveyed,
                    .watched.index = -1};
}

/* Runs one case as often as it asks. */
static bool run_alone(lp_job *job, lp_assignment assigned, pace speed) {
  lp_outcome *outcome = assigned.outcome;
  int repeats = job->target ? assigned.described->repeats : 1;
  lp_hash first = {0};
  for (int run = 0; run < repeats; run++) {
    lp_trial trial = new_trial(job, assigned);
    trial.keeps_results = job->only_observes || speed == STEP_BY_STEP;
    if (run_trials(job, &trial, 1, speed) == ABANDONED)
      return false;
    if (!lp_outcome_end_repeat(outcome, &first, run, repeats))
      break;
  }
  return true;
}

/* A wrong element that holds the poison is unwritten if it follows the poison to another pattern.
 */
static bool tell_unwritten_from_wrong(lp_job *job, const lp_case *described, lp_outcome *failure) {
  lp_outcome second = {0};
  lp_trial trial = new_trial(job, (lp_assignment){described, &second});
  trial.poison = LP_OTHER_POISON;
  trial.watched = failure->poisoned;
  bool ok = run_trials(job, &trial, 1, STEP_BY_STEP) != ABANDONED;
  if (trial.is_watched_poison) {
    failure->kind = LP_KIND_UNWRITTEN;
    /* The poison's value explains nothing, but where it lies may. */
    if (failure->cause && !strstr(failure->cause, "wrong only in")) {
      free(failure->cause);
      failure->cause = NULL;
    }
  }
  lp_outcome_clear(&second);
  return ok;
}

/* A run step by step has the better account of a failure. */
static bool adopt_rerun(lp_job *job, lp_assignment assigned, lp_outcome *again, json_t *history) {
  lp_outcome *outcome = assigned.outcome, *failure;
  lp_outcome_keep_losses(again, outcome, history);
  lp_outcome_clear(outcome);
  lp_outcome_drop_results(again);
  *outcome = *again;
  bool ok = true;
  for (int i = 0; ok && (failure = lp_outcome_failure(outcome, i)); i++)
    ok = failure->poisoned.index < 0 || tell_unwritten_from_wrong(job, assigned.described, failure);
  return ok;
}

static const char *failed_operator(lp_assignment assigned) {
  return assigned.outcome->node < 0 ? "" : assigned.described->nodes[assigned.outcome->node].op;
}

/* Runs a failed case again, alone in a fresh worker. If it then passes, it still has failed. */
static bool confirm_in_fresh_worker(lp_job *job, lp_assignment assigned, json_t *history) {
  lp_outcome again = {0}, *outcome = assigned.outcome;
  stop_worker(job);
  remember(job, assigned.described);
  bool ok = run_alone(job, (lp_assignment){assigned.described, &again}, STEP_BY_STEP);
  if (ok && again.verdict == LP_FAILED_CASE)
    return adopt_rerun(job, assigned, &again, history);
  outcome->cause = strdup(LP_CAUSE_HISTORY);
  outcome->history = json_incref(history);
  arrput(job->stateful_operators, failed_operator(assigned));
  lp_outcome_clear(&again);
  return ok;
}

static bool has_second_worker_for(lp_job *job, lp_assignment assigned) {
  const lp_launch *launch = &job->target->launch;
  if (!launch->is_python || launch->is_wrapped || job->lacks_second)
    return false;
  LP_EACH(op, job->stateful_operators) {
    if (strcmp(*op, failed_operator(assigned)) == 0)
      return false;
  }
  /* A device may admit one process only. */
  job->lacks_second =
      !job->second.pid && !lp_target_try_start(job->target, &job->second, job->arena);
  return !job->lacks_second;
}

static bool fail_alike(const lp_outcome *a, const lp_outcome *b) {
  return b->verdict == LP_FAILED_CASE && strcmp(a->kind, b->kind) == 0 && a->node == b->node &&
         strcmp(a->reason, b->reason) == 0 &&
         (!a->is_whole || lp_hash_equal(a->stable_outputs, b->stable_outputs));
}

/* An interpreter takes seconds to start. So a second worker is kept that runs only failed cases,
 * and the same wrong bits after another history need no fresh one. */
static bool confirm_failure(lp_job *job, lp_assignment assigned, json_t *history) {
  if (has_second_worker_for(job, assigned)) {
    lp_job second = *job;
    second.process = &job->second;
    lp_outcome again = {0};
    bool ok = run_alone(&second, (lp_assignment){assigned.described, &again}, STEP_BY_STEP);
    if (ok && fail_alike(assigned.outcome, &again))
      return adopt_rerun(&second, assigned, &again, history);
    lp_outcome_clear(&again);
    lp_process_stop(&job->second, false);
    if (!ok)
      return false;
  }
  return confirm_in_fresh_worker(job, assigned, history);
}

void lp_job_close(lp_job *job) {
  lp_process_stop(job->process, true);
  lp_process_stop(&job->second, true);
  arrfree(job->stateful_operators);
}

static json_t *list_recent(const lp_job *job, const lp_case *except) {
  json_t *ids = json_array();
  size_t first = job->recent_count > LP_HISTORY ? job->recent_count - LP_HISTORY : 0;
  for (size_t i = first; i < job->recent_count; i++)
    if (job->recent[i % LP_HISTORY] != except->id)
      json_array_append_new(ids, json_string(job->recent[i % LP_HISTORY]));
  return ids;
}

static bool run_together(lp_job *job, const lp_assignment *cases, int count) {
  if (job->target && !job->process->pid)
    job->recent_count = 0;
  lp_trial trials[LP_MAX_BATCH];
  for (int i = 0; i < count; i++) {
    trials[i] = new_trial(job, cases[i]);
    remember(job, cases[i].described);
  }
  return count == 1 ? run_alone(job, cases[0], IN_WAVES)
                    : run_trials(job, trials, count, IN_WAVES) != ABANDONED;
}

static bool run_on_stand_in(const lp_job *job, const lp_assignment *cases, int count) {
  bool ok = true;
  for (int i = 0; ok && i < count; i++)
    ok = job->target->stand_in(job, cases[i]);
  return ok;
}

bool lp_job_run(lp_job *job, const lp_assignment *cases, int count) {
  if (job->target && job->target->stand_in)
    return run_on_stand_in(job, cases, count);
  if (!run_together(job, cases, count))
    return false;
  if (job->only_observes || !job->target)
    return true;

  json_t *histories[LP_MAX_BATCH] = {0};
  for (int i = 0; i < count; i++)
    if (cases[i].outcome->verdict == LP_FAILED_CASE)
      histories[i] = list_recent(job, cases[i].described);
  lp_assignment unfinished[LP_MAX_BATCH];
  int unfinished_count = 0;
  bool ok = true;
  for (int i = 0; i < count; i++) {
    if (histories[i])
      ok = ok && confirm_failure(job, cases[i], histories[i]);
    else if (cases[i].outcome->verdict == LP_NOT_RUN)
      unfinished[unfinished_count++] = cases[i];
    json_decref(histories[i]);
  }
  if (ok && unfinished_count == count)
    return lp_fail("back end %s stops without a fault in any case", job->target->spec);
  return ok && (unfinished_count == 0 || lp_job_run(job, unfinished, unfinished_count));
}
