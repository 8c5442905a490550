/* lprun bench: times back ends beside the machine's own limits, and judges what they return. */
#include "race.h"

#include "installation.h"
#include "reports/console.h"
#include "reports/json.h"

#include <stdlib.h>

typedef struct bench {
  lp_contest contest;
  lp_console console;
  lp_yardstick_memory memory;
  json_t *rows;
} bench;

/* A timed call runs many times, so it must not write over its own operands. */
static bool can_repeat(const lp_corpus *corpus) {
  LP_EACH(described, corpus->cases) {
    LP_EACH(node, described->nodes) {
      int reads[LP_MAX_OPERANDS + 1];
      for (int i = lp_node_reads(node, reads) - 1; i >= 0; i--)
        if (described->tensors[reads[i]].buffer == described->tensors[node->results[0]].buffer)
          return lp_fail("%s works in place, so it cannot be timed; --exclude it", described->id);
    }
  }
  return true;
}

static bool is_timed(const bench *self, int index, const lp_race_result *results, int entrant) {
  return self->contest.entrants[entrant].outcomes[index].verdict == LP_PASSED &&
         results[entrant].own.median > 0;
}

/* The fastest of the other back ends, or -1. The reference does other work, so it is no rival. */
static int find_rival(const bench *self, int index, const lp_race_result *results, int entrant) {
  int rival = -1;
  for (int other = 0; other < arrlen(self->contest.entrants); other++)
    if (other != entrant && !self->contest.entrants[other].is_reference &&
        is_timed(self, index, results, other) &&
        (rival < 0 || results[other].own.median < results[rival].own.median))
      rival = other;
  return rival;
}

static double spread(lp_timing timing) { return (timing.most - timing.least) / timing.median; }

static void report_timing(bench *self, int index, const lp_race_result *results, int entrant) {
  const lp_race_result *result = &results[entrant];
  const lp_entrant *entrants = self->contest.entrants;
  const char *id = self->contest.corpus.cases[index].id, *label = entrants[entrant].target.label;
  double seconds = result->own.median, rate = result->amount / seconds * 1e-9;
  double ratio = result->of_yardstick.median / seconds;
  json_t *row = json_pack("{s:s, s:s, s:f, s:f, s:f, s:s, s:s, s:f, s:f}", "id", id, "backend",
                          label, "seconds", seconds, "spread", spread(result->own), "rate", rate,
                          "unit", result->unit, "yardstick", result->yardstick, "yardstick_seconds",
                          result->of_yardstick.median, "ratio", ratio);
  FILE *out = self->console.out;
  fprintf(out, "%-58s %-9s %11.5f ms %3.0f%% %8.1f %-7s", id, label, seconds * 1e3,
          100 * spread(result->own), rate, result->unit);
  int rival = find_rival(self, index, results, entrant);
  if (rival >= 0) {
    const char *name = entrants[rival].target.label;
    double lead = results[rival].own.median / seconds;
    json_object_update_new(row, json_pack("{s:s, s:f}", "rival", name, "rival_ratio", lead));
    fprintf(out, " %6.2f x %-9s", lead, name);
  }
  fprintf(out, " %5.2f x %s\n", ratio, result->yardstick);
  json_array_append_new(self->rows, row);
}

static bool time_case(bench *self, int index) {
  lp_contest *contest = &self->contest;
  const lp_case *described = &contest->corpus.cases[index];
  lp_race_result *results = calloc(arrlenu(contest->entrants), sizeof *results);
  bool is_oversize = false;
  LP_EACH(entrant, contest->entrants) { /* the yardstick takes as much memory again */
    is_oversize =
        lp_outcome_skip_oversize(&entrant->outcomes[index], described, lp_usable_memory() / 2);
  }
  bool ok = is_oversize || lp_race_run(contest, index, &self->memory, results);
  for (int i = 0; ok && i < arrlen(contest->entrants); i++) {
    const lp_entrant *entrant = &contest->entrants[i];
    ok = entrant->outcomes[index].verdict != LP_NOT_RUN ||
         lp_fail("%s was cut short on %s", described->id, entrant->target.label);
    if (!ok)
      break;
    lp_console_report(&self->console, &entrant->target, described, &entrant->outcomes[index]);
    if (is_timed(self, index, results, i))
      report_timing(self, index, results, i);
  }
  fflush(self->console.out);
  free(results);
  return ok;
}

static int time_backends(bench *self) {
  lp_contest *contest = &self->contest;
  lp_console_start(&self->console, contest);
  self->console.shows_progress = false;
  fprintf(self->console.out,
          "Medians on %d threads, and their spread between rounds. A ratio above 1 is faster than "
          "the fastest other\nback end, this processor's memcpy of as many bytes, or its GEMM of "
          "the same shape (%s).\n",
          contest->options->jobs, lp_yardstick_library());
  for (int index = 0; index < arrlen(contest->corpus.cases); index++)
    if (!time_case(self, index))
      return LP_EXIT_BROKEN;
  LP_EACH(entrant, contest->entrants) {
    lp_console_list_failures(&self->console, contest, entrant);
  }
  lp_console_list_skips(&self->console);
  bool has_failure = self->console.counts[LP_FAILED_CASE] > 0;
  bool ok = (has_failure || json_array_size(self->rows) > 0 || lp_fail("nothing was timed")) &&
            lp_contest_check_judged(contest);
  if (contest->options->json) {
    json_t *report = lp_json_report(contest);
    json_object_set(report, "timings", self->rows);
    ok &= lp_json_write(report, contest->options->json);
  }
  lp_console_summarise(&self->console);
  return !ok ? LP_EXIT_BROKEN : has_failure ? LP_EXIT_FAILED : LP_EXIT_PASSED;
}

int lp_command_bench(lp_options *options) {
  bench self = {.rows = json_array()};
  char *bundled = lp_installed_path(LP_INSTALLED_CORPUS "/bench");
  if (!options->paths)
    arrput(options->paths, bundled);
  bool is_ready = lp_contest_load(&self.contest, options) && can_repeat(&self.contest.corpus) &&
                  lp_contest_enter_backends(&self.contest);
  int status = is_ready ? time_backends(&self) : LP_EXIT_BROKEN;
  lp_console_free(&self.console);
  lp_contest_close(&self.contest);
  json_decref(self.rows);
  free(self.memory.data);
  free(bundled);
  return status;
}
