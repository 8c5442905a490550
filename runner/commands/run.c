/* lprun PATH...: judges back ends, and reports. */
#include "contest.h"

#include "reports/baseline.h"
#include "reports/console.h"
#include "reports/json.h"
#include "reports/lock.h"

typedef struct run {
  lp_contest contest;
  lp_console console;
  lp_baseline baseline, recording;
  const lp_entrant *current;
  bool has_stopped;
} run;

static bool on_outcome(void *context, int index, lp_outcome *outcome) {
  run *self = context;
  const lp_options *options = self->contest.options;
  const lp_case *described = &self->contest.corpus.cases[index];
  const lp_target *target = &self->current->target;
  if (options->record)
    lp_baseline_add(&self->recording, target, described, outcome);
  if (options->baseline)
    lp_baseline_compare(&self->baseline, target, described, outcome);
  lp_console_report(&self->console, target, described, outcome);
  self->has_stopped |= options->fails_fast && outcome->verdict == LP_FAILED_CASE;
  return !self->has_stopped;
}

static bool open_baselines(run *self, lp_options *options) {
  if (options->baseline && !lp_baseline_read(&self->baseline, options->baseline))
    return false;
  if (options->baseline && options->has_seed && options->seed != self->baseline.seed)
    return lp_fail("%s was recorded with seed %ju, so it says nothing of seed %ju",
                   options->baseline, self->baseline.seed, options->seed);
  if (options->baseline)
    options->seed = self->baseline.seed;
  if (options->record)
    lp_baseline_start(&self->recording, options->seed);
  return !options->record || lp_check_writable(options->record);
}

static bool run_backends(run *self) {
  lp_contest *contest = &self->contest;
  const lp_options *options = contest->options;
  LP_EACH(entrant, contest->entrants) {
    if (options->baseline &&
        !lp_baseline_match(&self->baseline, &entrant->target, arrlen(contest->entrants) == 1))
      return false;
  }
  contest->schedule.on_outcome = on_outcome;
  contest->schedule.context = self;
  lp_console_start(&self->console, contest);
  LP_EACH(entrant, contest->entrants) {
    self->current = entrant;
    if (!self->has_stopped && !lp_schedule_run(&contest->schedule, &entrant->target,
                                               &entrant->process, entrant->outcomes))
      return false;
  }
  return true;
}

static bool judged_something(const run *self) {
  const size_t *counts = self->console.counts;
  if (counts[LP_PASSED] + counts[LP_FAILED_CASE] == 0)
    return lp_fail("nothing was judged: every case was skipped");
  LP_EACH(entrant, self->contest.entrants) {
    ptrdiff_t skipped = 0, count = arrlen(self->contest.corpus.cases);
    while (skipped < count && entrant->outcomes[skipped].verdict == LP_SKIPPED)
      skipped++;
    if (skipped == count)
      lp_note("nothing was judged on %s: it skipped every case", entrant->target.label);
  }
  return true;
}

static int finish(run *self) {
  const lp_contest *contest = &self->contest;
  const lp_options *options = contest->options;
  lp_console_list_skips(&self->console);
  if (options->baseline)
    lp_baseline_summarise(&self->baseline, &contest->corpus, self->console.out);

  /* Results of drifted cases, or none at all, must not replace a good baseline. */
  bool ok = (options->seed != 0 || lp_lock_check(contest)) && judged_something(self);
  if (ok && options->record)
    ok = lp_baseline_write(&self->recording, options->record);
  if (options->json)
    ok &= lp_json_write(lp_json_report(contest), options->json);
  lp_console_summarise(&self->console);
  return !ok                                    ? LP_EXIT_BROKEN
         : self->console.counts[LP_FAILED_CASE] ? LP_EXIT_FAILED
                                                : LP_EXIT_PASSED;
}

int lp_command_run(lp_options *options) {
  run self = {0};
  bool ran = open_baselines(&self, options) && lp_contest_load(&self.contest, options) &&
             lp_contest_enter_backends(&self.contest) && run_backends(&self);
  int status = ran ? finish(&self) : LP_EXIT_BROKEN;
  lp_console_free(&self.console);
  lp_baseline_free(&self.baseline);
  lp_baseline_free(&self.recording);
  lp_contest_close(&self.contest);
  return status;
}
