/* Prints a run's frame: introductions, the progress bar and counts. */
#include "console.h"

#include "findings.h"
#include "workers/timing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, MAX_SKIP_REASONS = 10, MAX_ANNOUNCED = 20 };
static const double DRAW_SECONDS = 0.1;

void lp_console_introduce(FILE *out, const lp_target *target) {
  const char *version = lp_target_fact(target, "version"),
             *device = lp_target_fact(target, "device");
  fprintf(out, "%s%s%s%s%s", target->label, *version ? " " : "", version, *device ? " on " : "",
          device);
  json_t *departures = lp_profile_departures(target->profile), *departure;
  if (target->unavailable)
    fprintf(out, ": unavailable: %s\n", target->unavailable);
  else if (target->is_only_listed)
    fputs(": installed; name it with --backend for its device and profile\n", out);
  else
    fprintf(out, ": %s\n",
            json_array_size(departures) ? "with declared departures" : "strict profile");
  size_t i;
  json_array_foreach(departures, i, departure) {
    fputs("  departs: ", out);
    json_dumpf(departure, out, 0);
    fputc('\n', out);
  }
}

void lp_console_start(lp_console *console, const lp_contest *contest) {
  *console =
      (lp_console){contest->options, lp_options_console(contest->options), isatty(STDERR_FILENO),
                   .total = arrlenu(contest->corpus.cases) * arrlenu(contest->entrants)};
  sh_new_strdup(console->skips);
  sh_new_strdup(console->announced);
  LP_EACH(entrant, contest->entrants) { lp_console_introduce(console->out, &entrant->target); }
  fflush(console->out);
}

static void erase_progress(lp_console *console) {
  if (console->shows_progress)
    fputs("\r\033[K", stderr);
  console->next_draw = 0;
}

static void draw_progress(lp_console *console) {
  if (!console->shows_progress || lp_seconds() < console->next_draw)
    return;
  console->next_draw = lp_seconds() + DRAW_SECONDS;
  char bar[BAR_WIDTH + 1] = "";
  for (size_t i = 0; i < BAR_WIDTH; i++)
    bar[i] = i < console->done * BAR_WIDTH / console->total ? '#' : '.';
  fprintf(stderr, "\r[%s] %zu/%zu, %zu failed", bar, console->done, console->total,
          console->counts[LP_FAILED_CASE]);
  if (console->known)
    fprintf(stderr, " (%zu known)", console->known);
  fputs("\033[K", stderr);
}

/* Findings wait for their counts, so whoever watches gets a line as each one begins. */
static void announce(lp_console *console, const lp_target *target, const lp_case *described,
                     const lp_outcome *outcome) {
  char *title = lp_finding_title(described, outcome);
  if (shgeti(console->announced, title) < 0 && shlen(console->announced) < MAX_ANNOUNCED) {
    shput(console->announced, title, 0);
    erase_progress(console);
    fprintf(stderr, "failing on %s: %s: %s\n", target->label, described->id, outcome->kind);
  }
  free(title);
}

void lp_console_report(lp_console *console, const lp_target *target, const lp_case *described,
                       const lp_outcome *outcome) {
  console->done++;
  console->counts[outcome->verdict]++;
  console->undetermined += outcome->undetermined;
  if (outcome->verdict == LP_SKIPPED) {
    char *key = lp_print("%s: %s", target->label, outcome->reason);
    size_t count = shget(console->skips, key);
    shput(console->skips, key, count + 1);
    free(key);
  } else if (outcome->known) {
    console->known++;
  } else if (outcome->verdict == LP_FAILED_CASE && console->shows_progress) {
    announce(console, target, described, outcome);
  }
  draw_progress(console);
}

void lp_console_list_failures(lp_console *console, const lp_contest *contest,
                              const lp_entrant *entrant) {
  erase_progress(console);
  lp_findings_print(console->out, contest, entrant);
  fflush(console->out);
}

static int by_falling_count(const void *a, const void *b) {
  const struct lp_skip_count *first = a, *second = b;
  int order = (first->value < second->value) - (first->value > second->value);
  return order ? order : strcmp(first->key, second->key);
}

void lp_console_list_skips(lp_console *console) {
  erase_progress(console);
  if (console->counts[LP_FAILED_CASE] > console->known)
    fputc('\n', console->out);
  size_t count = shlenu(console->skips);
  qsort(console->skips, count, sizeof *console->skips, by_falling_count); /* no look-up follows */
  for (size_t i = 0; i < count && i < MAX_SKIP_REASONS; i++)
    fprintf(console->out, "%zu skipped on %s\n", console->skips[i].value, console->skips[i].key);
  if (count > MAX_SKIP_REASONS)
    fprintf(console->out, "and more skipped for %zu other reasons, which --json lists\n",
            count - MAX_SKIP_REASONS);
  if (console->undetermined)
    fprintf(console->out, "%" PRId64 " elements were undetermined, so that any result passed\n",
            console->undetermined);
}

void lp_console_summarise(const lp_console *console) {
  fprintf(console->out, "%zu passed, %zu failed, %zu skipped\n", console->counts[LP_PASSED],
          console->counts[LP_FAILED_CASE], console->counts[LP_SKIPPED]);
}

void lp_console_free(lp_console *console) {
  shfree(console->skips);
  shfree(console->announced);
}
