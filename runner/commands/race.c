/* All entrants take turns on one trial, so they get the same operands at the same addresses.
 *
 * Each turn starts from poison. Its results are judged, unless they have the very bits of the same
 * entrant's last judged turn. */
#include "race.h"

#include "reference.h"
#include "workers/timing.h"

#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5, ROUNDS_IF_SLOW = 3 };
static const double SLOW_SECONDS = 0.05;

typedef struct laps {
  double seconds[ROUNDS];
  int count;
} laps;

typedef struct lane {
  lp_entrant *entrant;
  lp_outcome *outcome;
  laps times;      /* of this span */
  lp_hash judged;  /* of the bytes that it wrote */
  bool is_retired; /* it stopped an earlier trial of this case */
} lane;

typedef struct race {
  lp_contest *contest;
  lp_yardstick_memory *memory;
  lane *lanes; /* an stb_ds array, by entrant */
  lp_race_result *results;
  lane *reference; /* or NULL */

  lp_trial trial;
  lp_outcome spare; /* takes what no entrant's report should count */
  lp_span span;
  lp_slot *slots_before; /* the span */

  /* What the reference judges: the first back end's results, or else its own. */
  void **specimen; /* an stb_ds array, by use */
  const lp_profile *specimen_profile;
} race;

static bool wants_lap(const laps *times, int round) {
  return times->count == round &&
         (round < ROUNDS_IF_SLOW || times->seconds[round - 1] < SLOW_SECONDS);
}

static void add_laps(lp_timing *total, laps *times) {
  if (!times->count)
    return;
  total->median += lp_median(times->seconds, times->count);
  total->least += times->seconds[0];
  total->most += times->seconds[times->count - 1];
  times->count = 0;
}

static void start_turn(race *self, lp_outcome *outcome, const lp_profile *profile) {
  self->trial.outcome = outcome;
  self->trial.profile = profile;
  LP_EACH(use, self->span.uses) {
    lp_slot *slot = &self->trial.slots[use->buffer];
    if (use->written == LP_NO_TENSOR)
      continue;
    lp_slot_forget(slot);
    *slot = self->slots_before[use->buffer];
    slot->is_sealed = false;
  }
  lp_trial_prepare(&self->trial, self->span);
}

static void evaluate(race *self) {
  start_turn(self, &self->spare, NULL);
  lp_trial_judge(&self->trial, self->span, NULL);
}

static lp_hash hash_written(const race *self) {
  lp_hash hash = {0};
  LP_EACH(use, self->span.uses) {
    const lp_buffer *buffer = &self->trial.buffers[use->buffer];
    if (use->flags & LP_BUFFER_WRITTEN)
      lp_hash_extend(&hash, lp_hash_memory(buffer->data, buffer->size));
  }
  return hash;
}

static void end_turn(race *self, lane *runner, const lp_step *reply) {
  lp_hash hash = hash_written(self);
  bool is_done = reply->status == LP_DONE;
  lp_outcome first_turn = *runner->outcome;
  if (runner->times.count && is_done && !reply->changed_mode && lp_hash_equal(hash, runner->judged))
    lp_trial_inspect_memory(&self->trial, self->span, reply->status);
  else
    lp_trial_judge(&self->trial, self->span, reply);
  if (runner->times.count) { /* a report counts each call once, as a run's does */
    runner->outcome->outputs = first_turn.outputs;
    runner->outcome->judged = first_turn.judged;
    runner->outcome->undetermined = first_turn.undetermined;
  }
  runner->judged = hash;
  self->trial.is_stopped |= reply->changed_mode;
  if (is_done && runner->outcome->verdict == LP_NOT_RUN)
    runner->times.seconds[runner->times.count++] = reply->seconds;
}

/* ---- The reference's turn ---- */

static void keep_specimen(race *self) {
  self->specimen_profile = self->trial.profile;
  LP_EACH(use, self->span.uses) {
    const lp_buffer *buffer = &self->trial.buffers[use->buffer];
    arrput(self->specimen, use->flags & LP_BUFFER_WRITTEN
                               ? memcpy(malloc(buffer->size + 1), buffer->data, buffer->size)
                               : NULL);
  }
}

static void drop_specimen(race *self) {
  LP_EACH(copy, self->specimen) { free(*copy); }
  arrfree(self->specimen);
}

static void deliver_specimen(race *self) {
  for (ptrdiff_t i = 0; i < arrlen(self->specimen); i++) {
    lp_buffer *buffer = &self->trial.buffers[self->span.uses[i].buffer];
    buffer->flags = self->span.uses[i].flags;
    if (self->specimen[i])
      memcpy(buffer->data, self->specimen[i], buffer->size);
  }
}

static double judge_specimen(void *context) {
  race *self = context;
  lp_program program = lp_trial_program(&self->trial, self->span);
  lp_request request = {&program, NULL, self->specimen_profile, lp_trial_poison(&self->trial),
                        .audit_seed = self->trial.key.low};
  lp_judgement judgement;
  deliver_specimen(self);
  double start = lp_seconds();
  lp_reference_judge(&request, &judgement);
  double seconds = lp_seconds() - start;
  if (!judgement.wrong && !judgement.audit_failure[0])
    return seconds;
  lp_fail("the reference rejects in %s what it had accepted%s%s", self->trial.described->id,
          judgement.audit_failure[0] ? ": " : "", judgement.audit_failure);
  self->trial.is_broken = self->trial.is_stopped = true;
  return -1;
}

static void run_reference(race *self, lane *runner) {
  if (self->trial.described->notes[self->span.first].demand == LP_MUST_REFUSE)
    return;
  if (!self->specimen) {
    evaluate(self);
    keep_specimen(self);
    self->specimen_profile = runner->entrant->target.profile;
  }
  start_turn(self, runner->outcome, self->specimen_profile);
  lp_step reply = {.status = LP_DONE, .seconds = lp_median_seconds(judge_specimen, self)};
  deliver_specimen(self);
  end_turn(self, runner, &reply);
}

/* ---- A worker's turn ---- */

/* Idle threads spin for a while, and would take a processor from whoever is timed next. A debugger
 * takes a stop as its cue, so a wrapped worker gets none. */
static void signal_worker(const lp_process *process, int number) {
  if (process->pid && process->leads_group)
    kill(-process->pid, number);
}

static void run_worker(race *self, lane *runner) {
  lp_entrant *entrant = runner->entrant;
  lp_process *process = &entrant->process;
  lp_arena *arena = &self->contest->schedule.arena;
  if (!process->pid && !lp_target_restart(&entrant->target, process, arena)) {
    self->trial.is_broken = self->trial.is_stopped = true;
    return;
  }
  start_turn(self, runner->outcome, entrant->target.profile);
  lp_arena_clear_steps(arena);
  const lp_step *reply = lp_trial_post(&self->trial, self->span, arena);
  omp_pause_resource_all(omp_pause_soft);
  signal_worker(process, SIGCONT);
  uint32_t finished;
  lp_turn turn = lp_process_run(process, &entrant->target.launch, arena,
                                self->contest->schedule.jobs, true, &finished);
  signal_worker(process, SIGSTOP);
  if (!finished) {
    lp_outcome_fail(runner->outcome, turn == LP_TURN_HUNG ? LP_KIND_HANG : LP_KIND_CRASH,
                    self->span.first + self->span.count - 1, "%s",
                    turn == LP_TURN_ANSWERED ? "the worker answered out of turn" : process->ending);
    self->trial.is_stopped = true;
    return;
  }
  bool is_specimen = self->reference && !self->specimen;
  if (is_specimen)
    keep_specimen(self);
  end_turn(self, runner, reply);
  if (is_specimen && !runner->times.count)
    drop_specimen(self);
}

/* ---- Rounds ---- */

static void run_turn(race *self, lane *runner, int round) {
  if (self->trial.is_stopped || runner->is_retired || !wants_lap(&runner->times, round))
    return;
  (runner == self->reference ? run_reference : run_worker)(self, runner);
  runner->is_retired = self->trial.is_stopped;
  if (runner->is_retired)
    lp_process_stop(&runner->entrant->process, false);
}

typedef struct pacer {
  lp_yardstick yardstick;
  laps times;
} pacer;

/* The second is the reference's, where that differs. */
static int pacer_of(const race *self, const pacer pacers[2], const lane *runner) {
  return runner == self->reference &&
         strcmp(pacers[0].yardstick.name, pacers[1].yardstick.name) != 0;
}

static void run_round(race *self, pacer pacers[2], int round) {
  bool is_paced[2] = {false, false};
  LP_EACH(runner, self->lanes) {
    if (runner != self->reference)
      run_turn(self, runner, round);
  }
  if (self->reference)
    run_turn(self, self->reference, round);
  LP_EACH(runner, self->lanes) {
    is_paced[pacer_of(self, pacers, runner)] |= runner->times.count > round;
  }
  for (int i = 0; i < 2; i++)
    if (is_paced[i] && wants_lap(&pacers[i].times, round))
      pacers[i].times.seconds[pacers[i].times.count++] =
          lp_yardstick_time(&pacers[i].yardstick, self->memory);
}

static void run_span(race *self) {
  lp_trial *trial = &self->trial;
  size_t bytes = arrlenu(trial->described->storages) * sizeof *trial->slots;
  self->slots_before = memcpy(malloc(bytes), trial->slots, bytes);
  pacer pacers[2] = {{.yardstick = lp_yardstick_plan(trial, self->span, false)},
                     {.yardstick = lp_yardstick_plan(trial, self->span, true)}};
  for (int round = 0; round < ROUNDS; round++)
    run_round(self, pacers, round);
  LP_EACH(runner, self->lanes) {
    lp_race_result *result = &self->results[runner - self->lanes];
    pacer own = pacers[pacer_of(self, pacers, runner)];
    result->yardstick = own.yardstick.name;
    result->unit = own.yardstick.unit;
    result->amount += runner->times.count ? own.yardstick.amount : 0;
    add_laps(&result->of_yardstick, &own.times);
    add_laps(&result->own, &runner->times);
  }
  if (!trial->is_stopped && trial->next_node < arrlen(trial->described->nodes))
    evaluate(self); /* later calls read the canonical values */
  for (int i = 0; i < 2; i++)
    lp_yardstick_free(&pacers[i].yardstick);
  drop_specimen(self);
  free(self->slots_before);
}

static void run_trial(race *self, const lp_case *described) {
  lp_schedule *schedule = &self->contest->schedule;
  lp_trial *trial = &self->trial;
  *trial = (lp_trial){described, &self->spare, .poison = LP_POISON, .watched.index = -1};
  LP_EACH(runner, self->lanes) {
    self->results[runner - self->lanes] = (lp_race_result){0};
    if (!runner->is_retired)
      lp_outcome_clear(runner->outcome);
  }
  lp_arena_release_slots(&schedule->arena);
  lp_trial_begin(trial, &schedule->arena, schedule->seed);
  for (trial->wave = 1; lp_trial_next_span(trial, &self->span); trial->wave++) {
    run_span(self);
    arrfree(self->span.uses);
  }
  LP_EACH(runner, self->lanes) {
    trial->outcome = runner->outcome;
    if (!trial->is_stopped) {
      lp_trial_conclude(trial);
      runner->is_retired |= trial->is_stopped;
    }
  }
  trial->outcome = &self->spare;
  lp_trial_end(trial);
  lp_outcome_clear(&self->spare);
}

static int count_retired(const race *self) {
  int count = 0;
  LP_EACH(runner, self->lanes) { count += runner->is_retired; }
  return count;
}

/* An ordinary run has the better account of a failure, and compares a case's repeats. */
static bool run_untimed(race *self, const lp_case *described, lane *runner) {
  lp_schedule *schedule = &self->contest->schedule;
  lp_job job = {&runner->entrant->target, schedule->seed, schedule->jobs, .arena = &schedule->arena,
                .process = &runner->entrant->process};
  bool ok = lp_job_run(&job, &(lp_assignment){described, &self->spare}, 1);
  lp_job_close(&job);
  if (self->spare.verdict == LP_FAILED_CASE) {
    lp_outcome timed = *runner->outcome;
    *runner->outcome = self->spare;
    self->spare = timed;
  }
  lp_outcome_clear(&self->spare);
  return ok;
}

bool lp_race_run(lp_contest *contest, int index, lp_yardstick_memory *memory,
                 lp_race_result *results) {
  const lp_case *described = &contest->corpus.cases[index];
  race self = {contest, memory, .results = results};
  LP_EACH(entrant, contest->entrants) {
    arrput(self.lanes, ((lane){entrant, .outcome = &entrant->outcomes[index]}));
  }
  LP_EACH(runner, self.lanes) {
    self.reference = runner->entrant->is_reference ? runner : self.reference;
  }
  omp_set_num_threads(contest->schedule.jobs);

  /* An entrant that stops a trial may have spoilt the operands, so the others start afresh. */
  for (int retired = -1; !self.trial.is_broken && retired < count_retired(&self);) {
    retired = count_retired(&self);
    run_trial(&self, described);
  }
  bool ok = !self.trial.is_broken;
  LP_EACH(runner, self.lanes) { signal_worker(&runner->entrant->process, SIGCONT); }
  LP_EACH(runner, self.lanes) {
    if (ok && runner != self.reference &&
        (runner->outcome->verdict == LP_FAILED_CASE || described->repeats > 1))
      ok = run_untimed(&self, described, runner);
  }
  arrfree(self.lanes);
  return ok;
}
