/* lprun bench: times back ends beside the machine's own limits, and judges what they return. */
#include "contest.h"

#include "reports/console.h"
#include "reports/json.h"
#include "yardsticks.h"

#include <stdlib.h>
#include <string.h>

typedef struct bench {
  lp_contest contest;
  lp_console console;
  const lp_entrant *current;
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

static bool on_outcome(void *context, int index, lp_outcome *outcome) {
  bench *self = context;
  const lp_case *described = &self->contest.corpus.cases[index];
  const lp_target *target = &self->current->target;
  lp_console_report(&self->console, target, described, outcome);
  if (outcome->verdict != LP_PASSED || outcome->seconds <= 0)
    return true;

  lp_yardstick yardstick = lp_yardstick_measure(described, outcome->bytes);
  double rate = yardstick.amount / outcome->seconds * 1e-9,
         ratio = yardstick.seconds / outcome->seconds;
  fprintf(self->console.out, "%-58s %-8s %10.4f ms %8.1f %-7s %5.2f x %s\n", described->id,
          target->label, outcome->seconds * 1e3, rate, yardstick.unit, ratio, yardstick.name);
  fflush(self->console.out);
  json_array_append_new(self->rows,
                        json_pack("{s:s, s:s, s:f, s:f, s:s, s:s, s:f, s:f}", "id", described->id,
                                  "backend", target->label, "seconds", outcome->seconds, "rate",
                                  rate, "unit", yardstick.unit, "yardstick", yardstick.name,
                                  "yardstick_seconds", yardstick.seconds, "ratio", ratio));
  return true;
}

static int time_backends(bench *self) {
  lp_contest *contest = &self->contest;
  contest->schedule.is_timed = true;
  contest->schedule.on_outcome = on_outcome;
  contest->schedule.context = self;
  lp_console_start(&self->console, contest);
  self->console.shows_progress = false;
  fprintf(
      self->console.out,
      "Medians on %d threads. A ratio above 1 is faster than this processor's memcpy of as many "
      "bytes,\nor than its f32 GEMM of the same shape (%s).\n",
      contest->options->jobs, lp_yardstick_library());
  LP_EACH(entrant, contest->entrants) {
    self->current = entrant;
    if (!lp_schedule_run(&contest->schedule, &entrant->target, &entrant->process,
                         entrant->outcomes))
      return LP_EXIT_BROKEN;
  }
  lp_console_list_skips(&self->console);
  bool has_failure = self->console.counts[LP_FAILED_CASE] > 0;
  bool ok = has_failure || json_array_size(self->rows) > 0 || lp_fail("nothing was timed");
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
  char *bundled = lp_installed_path("share/lprun/corpus/bench");
  if (!options->paths)
    arrput(options->paths, bundled);
  bool is_ready = lp_contest_load(&self.contest, options) && can_repeat(&self.contest.corpus) &&
                  lp_contest_enter_backends(&self.contest);
  int status = is_ready ? time_backends(&self) : LP_EXIT_BROKEN;
  lp_console_free(&self.console);
  lp_contest_close(&self.contest);
  json_decref(self.rows);
  free(bundled);
  return status;
}
