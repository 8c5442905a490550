/* What a back end lacks for a certificate. */
#include "certificate.h"

#include <stdlib.h>

enum { MOST_SHOWN = 10 };

typedef enum lack { NOT_SELECTED, NOT_RUN, SKIPPED, FAILED, LISTED, LACK_COUNT } lack;

static const char *const lack_names[] = {"filtered out or absent", "not run", "skipped", "failed",
                                         "listed as a known failure"};

static bool is_listed(const lp_known *known, const lp_target *target, const lp_case *described) {
  for (const char *const *kind = lp_failure_kinds; *kind; kind++)
    if (lp_known_find(known, target, described, *kind))
      return true;
  return false;
}

static lack lack_of(const lp_known *known, const lp_target *target, const lp_case *described,
                    const lp_outcome *outcome) {
  return outcome->verdict == LP_NOT_RUN        ? NOT_RUN
         : outcome->verdict == LP_SKIPPED      ? SKIPPED
         : is_listed(known, target, described) ? LISTED
         : outcome->verdict == LP_FAILED_CASE  ? FAILED
                                               : LACK_COUNT;
}

/* By lack, stb_ds arrays of IDs. Returns how many there are in all. */
static ptrdiff_t find_missing(const lp_contest *contest, const lp_entrant *entrant,
                              const lp_known *known, const char ***missing) {
  const lp_suite *suite = &contest->options->selection.suite;
  for (ptrdiff_t i = 0; i < shlen(suite->ids); i++)
    if (!suite->ids[i].value)
      arrput(missing[NOT_SELECTED], suite->ids[i].key);
  ptrdiff_t count = arrlen(missing[NOT_SELECTED]);
  const lp_case *cases = contest->corpus.cases;
  for (ptrdiff_t i = 0; i < arrlen(cases); i++) {
    lack found = lack_of(known, &entrant->target, &cases[i], &entrant->outcomes[i]);
    if (found == LACK_COUNT)
      continue;
    arrput(missing[found], cases[i].id);
    count++;
  }
  return count;
}

lp_standing lp_standing_report(const lp_contest *contest, const lp_entrant *entrant,
                               const lp_known *known, FILE *out) {
  const lp_suite *suite = &contest->options->selection.suite;
  const char **missing[LACK_COUNT] = {0}, *label = entrant->target.label;
  ptrdiff_t count = find_missing(contest, entrant, known, missing);
  char *excess = lp_suite_find_excess(suite, contest->corpus.cases, entrant->target.profile);
  if (excess)
    fprintf(out, "%s does not meet %s: %s\n", label, suite->name, excess);
  if (count)
    fprintf(out, "%s does not meet %s: it lacks %td of the %td required cases\n", label,
            suite->name, count, shlen(suite->ids));
  const lp_standing standing = excess || count > arrlen(missing[NOT_SELECTED]) ? LP_UNMET
                               : count                                         ? LP_PARTLY_MET
                                                                               : LP_MET;
  for (int kind = 0; kind < LACK_COUNT; kind++) {
    if (missing[kind])
      fprintf(out, "  %td %s:\n", arrlen(missing[kind]), lack_names[kind]);
    for (ptrdiff_t i = 0; i < arrlen(missing[kind]) && i <= MOST_SHOWN; i++)
      fprintf(out, "    %s\n", i < MOST_SHOWN ? missing[kind][i] : "...");
    arrfree(missing[kind]);
  }
  if (standing == LP_MET && !contest->options->selection.shard.count)
    fprintf(out, "%s meets %s, with the grade %s\n", label, suite->name,
            lp_certificate_grade(lp_profile_departures(entrant->target.profile)));
  free(excess);
  return standing;
}
