/* lprun PATH...: judges back ends, and reports. */
#include "contest.h"

#include "certificates/certificate.h"
#include "reports/baseline.h"
#include "reports/conclusion.h"
#include "reports/console.h"
#include "reports/json.h"
#include "reports/known.h"
#include "reports/lock.h"
#include "shards/journal.h"
#include "writing.h"

#include <stdlib.h>

typedef struct run {
  lp_contest contest;
  lp_console console;
  lp_baseline baseline, recording;
  lp_known known, draft; /* of --known-failures and --write-known-failures */
  lp_key key;
  lp_journal journal;
  const lp_entrant *current;
  bool has_stopped;
  bool is_reported; /* all that was asked for is written, or cannot be */
} run;

static bool on_outcome(void *context, int index, lp_outcome *outcome) {
  run *self = context;
  const lp_options *options = self->contest.options;
  const lp_case *described = &self->contest.corpus.cases[index];
  const lp_target *target = &self->current->target;
  lp_journal_add(&self->journal, &self->contest, self->current, index);
  if (options->record)
    lp_baseline_add(&self->recording, target, described, outcome);
  if (options->baseline)
    lp_baseline_compare(&self->baseline, target, described, outcome);
  lp_known_apply(&self->known, target, described, outcome);
  lp_console_report(&self->console, target, described, outcome);
  self->has_stopped |= options->fails_fast && outcome->verdict == LP_FAILED_CASE && !outcome->known;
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

static bool open_known_failures(run *self, const lp_options *options) {
  return (!options->known || lp_known_read(&self->known, options->known)) &&
         (!options->write_known || lp_known_open_draft(&self->draft, options->write_known));
}

static bool open_certificate(run *self, const lp_options *options) {
  return !options->certifies ||
         (lp_check_vacant(options->output) &&
          (options->selection.shard.count || lp_key_read_secret(&self->key, options->key)));
}

static bool run_backends(run *self) {
  lp_contest *contest = &self->contest;
  const lp_options *options = contest->options;
  LP_EACH(entrant, contest->entrants) {
    if (options->baseline &&
        !lp_baseline_match(&self->baseline, &entrant->target, arrlen(contest->entrants) == 1))
      return false;
    if (options->certifies && options->command != lp_command_merge &&
        !lp_certificate_prepare(&entrant->target, options->defaults.wrapper))
      return false;
    /* The page may be asked for only when shards are merged. */
    entrant->target.is_surveyed = options->html || options->selection.shard.count;
  }
  if (!lp_journal_open(&self->journal, contest))
    return false;
  contest->schedule.on_outcome = on_outcome;
  contest->schedule.context = self;
  lp_console_start(&self->console, contest);
  LP_EACH(entrant, contest->entrants) {
    self->current = entrant;
    bool ran = self->has_stopped || lp_schedule_run(&contest->schedule, &entrant->target,
                                                    &entrant->process, entrant->outcomes);
    lp_console_list_failures(&self->console, contest, entrant);
    if (!ran)
      return false;
  }
  return true;
}

static bool write_report(const run *self, json_t *shard) {
  const lp_options *options = self->contest.options;
  json_t *report = lp_json_report(&self->contest);
  if (shard)
    json_object_set(report, "shard", shard);
  if (options->known) {
    json_object_set_new(json_object_get(report, "summary"), "known",
                        json_integer((json_int_t)self->console.known));
    json_object_set_new(report, "now_passing", lp_known_list_passing(&self->known));
  }
  return lp_json_write(report, options->json);
}

static bool write_certificate(const run *self, bool meets_suite) {
  const lp_contest *contest = &self->contest;
  if (meets_suite)
    return lp_certificate_issue(contest, contest->entrants, &self->key, contest->options->output,
                                self->console.out);
  fputs("no certificate\n", self->console.out);
  return true;
}

/* Prints how each back end stands to the suite, and returns the text, which the caller frees. */
static char *report_standings(const run *self, lp_standing *worst) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  *worst = LP_MET;
  LP_EACH(entrant, self->contest.entrants) {
    if (self->contest.options->selection.suite.name)
      *worst = lp_max(*worst, lp_standing_report(&self->contest, entrant, &self->known, out));
  }
  fclose(out);
  fputs(text, self->console.out);
  return text;
}

static lp_conclusion conclude(const run *self, bool ok, lp_standing standing) {
  const size_t *counts = self->console.counts;
  if (lp_contest_find_unjudged(&self->contest))
    return (lp_conclusion){LP_EXIT_BROKEN,
                           .flaw = "Nothing was judged on a back end: every case was skipped."};
  if (!ok)
    return (lp_conclusion){LP_EXIT_BROKEN,
                           .flaw = "Cases have drifted from the lock, or a file could not be "
                                   "written. lprun's standard error says which."};
  if (self->contest.options->certifies && standing != LP_MET)
    return (lp_conclusion){LP_EXIT_FAILED, .flaw = "No certificate was earned."};
  bool has_failed = counts[LP_FAILED_CASE] > self->console.known;
  if (!has_failed && standing == LP_UNMET)
    return (lp_conclusion){LP_EXIT_FAILED, .flaw = "The suite is not met."};
  return (lp_conclusion){.status = has_failed ? LP_EXIT_FAILED : LP_EXIT_PASSED};
}

static int finish(run *self) {
  const lp_contest *contest = &self->contest;
  const lp_options *options = contest->options;
  lp_console_list_skips(&self->console);
  if (options->baseline)
    lp_baseline_summarise(&self->baseline, &contest->corpus, self->console.out);
  if (options->known)
    lp_known_summarise(&self->known, contest, self->console.out);

  lp_standing standing;
  char *standings = report_standings(self, &standing);

  /* Results of drifted cases, or none at all, must not replace a good baseline. */
  const bool is_sound =
      (options->seed != 0 || lp_lock_check(contest)) && lp_contest_check_judged(contest);
  bool ok = is_sound;
  if (ok && options->record)
    ok = lp_baseline_write(&self->recording, options->record);
  if (ok && options->write_known)
    ok = lp_known_write_draft(&self->draft, contest, self->console.out);
  json_t *shard = self->journal.records ? lp_shard_to_json(contest, self->journal.records) : NULL;
  if (ok && options->certifies)
    ok = shard ? lp_shard_write(shard, options->output)
               : write_certificate(self, standing == LP_MET);
  if (options->json)
    ok &= write_report(self, shard);
  json_decref(shard);
  lp_conclusion conclusion = conclude(self, ok, standing);
  conclusion.remark = *standings ? standings : NULL;
  if (options->junit)
    ok &= lp_junit_write(contest, conclusion, options->junit);
  if (options->html)
    ok &= lp_html_write(contest, conclusion, options->html);
  free(standings);
  self->is_reported = ok || !is_sound;
  lp_console_summarise(&self->console);
  return ok ? conclusion.status : LP_EXIT_BROKEN;
}

int lp_run_contest(lp_options *options, bool (*enter)(lp_contest *contest, void *context),
                   void *context) {
  run self = {0};
  bool ran = lp_reports_withdraw(options) && open_baselines(&self, options) &&
             open_certificate(&self, options) && lp_contest_load(&self.contest, options) &&
             (options->seed != 0 || lp_lock_check_readable(&self.contest.corpus)) &&
             open_known_failures(&self, options) && enter(&self.contest, context) &&
             run_backends(&self);
  int status = ran ? finish(&self) : LP_EXIT_BROKEN;
  lp_journal_close(&self.journal, !self.is_reported);
  sodium_memzero(&self.key, sizeof self.key);
  lp_console_free(&self.console);
  lp_baseline_free(&self.baseline);
  lp_baseline_free(&self.recording);
  lp_known_free(&self.known);
  lp_known_free(&self.draft);
  lp_contest_close(&self.contest);
  return status;
}

static bool enter_backends(lp_contest *contest, void *context) {
  (void)context;
  return lp_contest_enter_backends(contest);
}

int lp_command_run(lp_options *options) { return lp_run_contest(options, enter_backends, NULL); }
