/* Writes a run's failures as a list of known ones, in few patterns that cover no passing case. */
#include "known.h"

#include "findings.h"
#include "writing.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char PREFACE[] =
    "# Failures that `lprun --known-failures` accepts. Under each back end, kind and reason stand\n"
    "# patterns, as --filter takes them.\n";

/* The failures of one back end that share a kind and a reason. */
typedef struct finding {
  const char *kind;
  char *reason;
  bool has_cause;
  int *cases; /* an stb_ds array, in order */
} finding;

typedef struct drafter {
  const lp_contest *contest;
  const lp_entrant *entrant;
  FILE *out;
  const char *newline;
  int pattern_count;
  uint32_t *listed_kinds; /* by case: a bit for each kind of its failures that the list covers */
  bool *is_wanted;        /* by case: it is of this finding, and has no pattern yet */
} drafter;

/* What a pattern for some of a test's cases may not, and should, match. Arrays are stb_ds's. */
typedef struct bounds {
  const char **barred;
  int *wanted;
  /* The barred IDs with each choice of stars that was tried, which spares most searches. */
  uint64_t *tried_stars;
  struct {
    char *key;
    bool value;
  } * barred_patterns;
} bounds;

bool lp_known_open_draft(lp_known *draft, const char *path) {
  struct stat status;
  *draft = (lp_known){.path = path};
  bool exists = strcmp(path, "-") != 0 && stat(path, &status) == 0 && status.st_size > 0;
  return lp_check_writable(path) && (!exists || lp_known_read(draft, path));
}

static uint32_t kind_bit(const char *kind) {
  int number = 0;
  while (strcmp(lp_failure_kinds[number], kind) != 0)
    number++;
  return 1U << number;
}

/* ---- Patterns ---- */

static bool is_allowed(const bounds *within, const char *pattern) {
  LP_EACH(id, within->barred) {
    if (fnmatch(pattern, *id, 0) == 0)
      return false;
  }
  return true;
}

static int count_wanted(const drafter *self, const bounds *within, const char *pattern) {
  int count = 0;
  LP_EACH(index, within->wanted) {
    count +=
        self->is_wanted[*index] && fnmatch(pattern, self->contest->corpus.cases[*index].id, 0) == 0;
  }
  return count;
}

/* The ID with a star for each value whose bit is set. */
static char *with_stars(const char *id, uint64_t stars) {
  char *pattern = strdup(id), *to = pattern;
  for (const char *from = id; *from;)
    if ((*to++ = *from++) == '=') {
      if (stars & 1) {
        *to++ = '*';
        from += strcspn(from, ",");
      }
      stars >>= 1;
    }
  *to = '\0';
  return pattern;
}

static void bar_patterns(bounds *within, uint64_t stars) {
  LP_EACH(tried, within->tried_stars) {
    if (*tried == stars)
      return;
  }
  arrput(within->tried_stars, stars);
  LP_EACH(id, within->barred) {
    char *pattern = with_stars(*id, stars);
    shput(within->barred_patterns, pattern, true);
    free(pattern);
  }
}

/* How many wanted cases those stars cover; 0 if they cover a barred one. */
static int try_stars(const drafter *self, bounds *within, const char *id, uint64_t stars) {
  char *pattern = with_stars(id, stars);
  bar_patterns(within, stars);
  bool is_barred = shget(within->barred_patterns, pattern) || !is_allowed(within, pattern);
  int count = is_barred ? 0 : count_wanted(self, within, pattern);
  free(pattern);
  return count;
}

/* Stars every axis that it may, and then takes back the stars that gain nothing. */
static char *widen(const drafter *self, bounds *within, const char *id) {
  char *whole_test = lp_print("%.*s:*", (int)(strrchr(id, ':') - id), id);
  if (strchr(id, '=') && is_allowed(within, whole_test) &&
      count_wanted(self, within, whole_test) > 1)
    return whole_test;
  free(whole_test);

  int axis_count = 0, covered = 1;
  for (const char *at = id; *at && axis_count < 64; at++)
    axis_count += *at == '=';
  uint64_t stars = 0;
  for (int axis = axis_count - 1; axis >= 0; axis--) {
    int count = try_stars(self, within, id, stars | 1ULL << axis);
    stars |= (uint64_t)(count > 0) << axis;
    covered = count ? count : covered;
  }
  for (int axis = 0; axis < axis_count; axis++)
    if (stars >> axis & 1 && try_stars(self, within, id, stars ^ 1ULL << axis) == covered)
      stars ^= 1ULL << axis;
  return with_stars(id, stars);
}

/* Nothing is known of the cases that a filter left out, so a pattern must not speak for them. */
static void bar_unselected(const drafter *self, const lp_test *test, bounds *within) {
  const lp_corpus *corpus = &self->contest->corpus;
  if (!lp_selection_is_filtered(&self->contest->options->selection))
    return;
  ptrdiff_t first_id = 0; /* IDs are kept in the order of their tests, as cases are */
  for (const lp_test *earlier = corpus->tests; earlier < test; earlier++)
    first_id += earlier->case_count;
  for (int i = 0, selected = 0; i < test->case_count; i++) {
    const char *id = corpus->ids[first_id + i].key;
    if (selected < test->selected_count &&
        strcmp(id, corpus->cases[test->first_case + selected].id) == 0)
      selected++;
    else
      arrput(within->barred, id);
  }
}

static void write_test(drafter *self, const lp_test *test, const char *kind) {
  const lp_case *cases = self->contest->corpus.cases;
  bounds within = {0};
  sh_new_arena(within.barred_patterns);
  for (int index = test->first_case; index < test->first_case + test->selected_count; index++)
    if (self->is_wanted[index])
      arrput(within.wanted, index);
    else if (self->entrant->outcomes[index].verdict != LP_SKIPPED &&
             !(self->listed_kinds[index] & kind_bit(kind)))
      arrput(within.barred, cases[index].id);
  bar_unselected(self, test, &within);

  LP_EACH(index, within.wanted) {
    if (!self->is_wanted[*index])
      continue;
    char *pattern = widen(self, &within, cases[*index].id);
    fprintf(self->out, "  %s%s", pattern, self->newline);
    self->pattern_count++;
    const int *end = strchr(pattern, '*') ? within.wanted + arrlen(within.wanted) : index + 1;
    for (const int *other = index; other < end; other++) {
      if (fnmatch(pattern, cases[*other].id, 0) == 0) {
        self->is_wanted[*other] = false;
        self->listed_kinds[*other] |= kind_bit(kind);
      }
    }
    free(pattern);
  }
  arrfree(within.barred);
  arrfree(within.wanted);
  arrfree(within.tried_stars);
  shfree(within.barred_patterns);
}

/* ---- Findings ---- */

static void write_finding(drafter *self, const finding *found) {
  const lp_corpus *corpus = &self->contest->corpus;
  const char *end = self->newline;
  fprintf(self->out, "%sbackend: %s%skind: %s%sreason: %s%s", end, self->entrant->target.label, end,
          found->kind, end, found->reason, end);
  LP_EACH(index, found->cases) { self->is_wanted[*index] = true; }
  LP_EACH(index, found->cases) {
    if (self->is_wanted[*index])
      write_test(self, &corpus->tests[corpus->cases[*index].test], found->kind);
  }
}

static void add_failure(finding **findings, const lp_case *described, int index,
                        const lp_outcome *failure) {
  char *reason = failure->known ? strdup(failure->known) : lp_finding_title(described, failure);
  LP_EACH(found, *findings) {
    if (strcmp(found->kind, failure->kind) == 0 && strcmp(found->reason, reason) == 0) {
      arrput(found->cases, index);
      free(reason);
      return;
    }
  }
  finding found = {failure->kind, reason, failure->cause || failure->known, NULL};
  arrput(found.cases, index);
  arrput(*findings, found);
}

static finding *gather(drafter *self, const lp_known *draft) {
  const lp_corpus *corpus = &self->contest->corpus;
  finding *findings = NULL;
  for (int index = 0; index < arrlen(corpus->cases); index++) {
    uint32_t seen = 0;
    const lp_outcome *failure;
    for (int i = 0; (failure = lp_outcome_failure(&self->entrant->outcomes[index], i)); i++) {
      uint32_t bit = kind_bit(failure->kind);
      if (lp_known_find(draft, &self->entrant->target, &corpus->cases[index], failure->kind))
        self->listed_kinds[index] |= bit;
      else if (!(seen & bit))
        add_failure(&findings, &corpus->cases[index], index, failure);
      seen |= bit;
    }
  }
  return findings;
}

/* The first entry that matches gives the reason, so those with a cause go first, and the patterns
 * of the rest may reach over them. */
static void write_entrant(drafter *self, const lp_known *draft) {
  size_t count = arrlenu(self->contest->corpus.cases) + 1;
  self->listed_kinds = calloc(count, sizeof *self->listed_kinds);
  self->is_wanted = calloc(count, sizeof *self->is_wanted);
  finding *findings = gather(self, draft);
  for (int has_cause = 1; has_cause >= 0; has_cause--)
    LP_EACH(found, findings) {
      if (found->has_cause == has_cause)
        write_finding(self, found);
    }
  LP_EACH(found, findings) {
    free(found->reason);
    arrfree(found->cases);
  }
  arrfree(findings);
  free(self->listed_kinds);
  free(self->is_wanted);
}

bool lp_known_write_draft(const lp_known *draft, const lp_contest *contest, FILE *out) {
  char *text;
  size_t size;
  const char *old = draft->text;
  drafter self = {contest, .out = open_memstream(&text, &size),
                  .newline = old && strstr(old, "\r\n") ? "\r\n" : "\n"};
  if (old)
    fprintf(self.out, "%s%s", old, old[strlen(old) - 1] == '\n' ? "" : self.newline);
  else
    fprintf(self.out, "%sformat %d\n", PREFACE, LP_KNOWN_FORMAT);
  LP_EACH(entrant, contest->entrants) {
    self.entrant = entrant;
    write_entrant(&self, draft);
  }
  fclose(self.out);
  bool ok = (old && self.pattern_count == 0) || lp_write_text(draft->path, text);
  free(text);
  if (ok)
    fprintf(out, "%s: %d pattern%s added\n", draft->path, self.pattern_count,
            self.pattern_count == 1 ? "" : "s");
  return ok;
}
