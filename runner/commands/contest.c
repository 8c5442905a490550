/* Loads the cases and opens the back ends. */
#include "contest.h"

#include "writing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

lp_outcome *lp_outcomes_new(const lp_corpus *corpus) {
  lp_outcome *outcomes = calloc(arrlenu(corpus->cases) + 1, sizeof *outcomes);
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++)
    lp_outcome_clear(&outcomes[i]);
  return outcomes;
}

void lp_outcomes_free(lp_outcome *outcomes, const lp_corpus *corpus) {
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++)
    lp_outcome_clear(&outcomes[i]);
  free(outcomes);
}

static bool withdraw(const char *path) {
  if (!path)
    return true;
  if (!lp_check_writable(path))
    return false;
  if (strcmp(path, "-") != 0)
    (void)!truncate(path, 0);
  return true;
}

bool lp_reports_withdraw(const lp_options *options) {
  bool ok = withdraw(options->json);
  ok &= withdraw(options->junit);
  return withdraw(options->html) && ok;
}

bool lp_contest_load(lp_contest *contest, lp_options *options) {
  *contest =
      (lp_contest){options, .schedule = {&contest->corpus, options->seed, .jobs = options->jobs}};
  return lp_reports_withdraw(options) &&
         lp_corpus_load(&contest->corpus, options->paths, &options->selection) &&
         lp_schedule_open(&contest->schedule);
}

static void dismiss(lp_contest *contest) {
  lp_entrant entrant = arrpop(contest->entrants);
  lp_process_stop(&entrant.process, true);
  lp_target_free(&entrant.target);
  lp_outcomes_free(entrant.outcomes, &contest->corpus);
}

static bool enter_reference(lp_entrant *entrant, const lp_backend_defaults *defaults) {
  entrant->is_reference = true;
  entrant->target = (lp_target){
      strdup("reference"), strdup("reference"),
      .profile_source = defaults->profile ? strdup(defaults->profile) : NULL,
      .description = json_pack("{s:s, s:s, s:{}, s:{}, s:[]}", "name", "reference", "version",
                               LPRUN_VERSION, "options", "option_help", "libraries")};
  return lp_target_read_profile(&entrant->target, NULL);
}

static bool enter(lp_contest *contest, const char *spec, bool is_optional) {
  arrput(contest->entrants, ((lp_entrant){.outcomes = lp_outcomes_new(&contest->corpus)}));
  lp_entrant *entrant = &arrlast(contest->entrants);
  entrant->is_optional = is_optional;
  if (contest->options->command == lp_command_bench && strcmp(spec, "reference") == 0)
    return enter_reference(entrant, &contest->options->defaults);
  if (!lp_target_parse(&entrant->target, spec, &contest->options->defaults) ||
      !lp_target_open(&entrant->target, &entrant->process, &contest->schedule.arena, is_optional))
    return false;
  if (!entrant->target.unavailable)
    return true;
  if (!is_optional)
    return lp_fail("back end %s cannot run here: %s", spec, entrant->target.unavailable);
  lp_note("not running %s: %s", spec, entrant->target.unavailable);
  dismiss(contest);
  return true;
}

static bool enter_defaults(lp_contest *contest) {
  char **names = lp_target_list_names();
  bool has_cuda = false;
  for (char **name = names; *name; name++)
    has_cuda |= strcmp(*name, "cuda") == 0;
  lp_free_strings(names);
  if (!has_cuda)
    lp_note("not running cuda: this lprun was built without it");
  return enter(contest, "cpu", false) && (!has_cuda || enter(contest, "cuda", true));
}

static int count_label(const lp_contest *contest, const char *label, bool by_name) {
  int count = 0;
  LP_EACH(entrant, contest->entrants) {
    const lp_target *target = &entrant->target;
    bool uses_name = by_name && !target->has_own_label;
    count += strcmp(uses_name ? lp_target_fact(target, "name") : target->label, label) == 0;
  }
  return count;
}

/* Back ends that share a name go by all that was typed for them. */
static bool settle_labels(lp_contest *contest) {
  LP_EACH(entrant, contest->entrants) {
    lp_target *target = &entrant->target;
    if (!target->has_own_label && count_label(contest, target->label, true) > 1) {
      free(target->label);
      target->label = lp_clean_text(target->spec, SIZE_MAX);
    }
  }
  LP_EACH(entrant, contest->entrants) {
    if (count_label(contest, entrant->target.label, false) > 1)
      return lp_fail("two back ends are called %s; give one a label=", entrant->target.label);
  }
  return true;
}

bool lp_contest_enter_backends(lp_contest *contest) {
  if (!contest->options->backends)
    return enter_defaults(contest);
  LP_EACH(spec, contest->options->backends) {
    if (!enter(contest, *spec, false))
      return false;
  }
  return settle_labels(contest);
}

const lp_entrant *lp_contest_find_unjudged(const lp_contest *contest) {
  const lp_entrant *unjudged = NULL;
  bool has_judged = false;
  LP_EACH(entrant, contest->entrants) {
    ptrdiff_t skipped = 0, count = arrlen(contest->corpus.cases);
    while (skipped < count && entrant->outcomes[skipped].verdict == LP_SKIPPED)
      skipped++;
    has_judged |= skipped < count;
    if (skipped == count && !unjudged && !entrant->is_optional)
      unjudged = entrant;
  }
  /* One shard may hold nothing that a back end runs. Their merge is checked. */
  return has_judged && contest->options->selection.shard.count ? NULL : unjudged;
}

bool lp_contest_check_judged(const lp_contest *contest) {
  const lp_entrant *unjudged = lp_contest_find_unjudged(contest);
  return !unjudged ||
         lp_fail("nothing was judged on %s: every case was skipped", unjudged->target.label);
}

void lp_contest_close(lp_contest *contest) {
  while (arrlen(contest->entrants))
    dismiss(contest);
  arrfree(contest->entrants);
  lp_schedule_close(&contest->schedule);
  lp_corpus_free(&contest->corpus);
}
