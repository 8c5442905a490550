/* Groups failures, and prints each group with its count and one example. */
#include "findings.h"

#include "failure.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { HANDFUL = 10, SHOWN_NAMES = 6, UNEXPLAINED_EXAMPLES = 3 };
enum { TELLING_MESSAGE_BYTES = 80, TITLE_MESSAGE_BYTES = 160 };

/* ---- Titles ---- */

/* Shapes, indices and addresses differ from case to case. Each run of them becomes one N, while
 * names such as f16 stay. */
static char *without_numbers(const char *message) {
  char *text = strdup(message), *to = text;
  for (const char *from = message; *from;) {
    if (!isdigit((unsigned char)*from) ||
        (from > message && (isalnum((unsigned char)from[-1]) || from[-1] == '_'))) {
      *to++ = *from++;
      continue;
    }
    for (to -= to > text && to[-1] == '-'; isdigit((unsigned char)*from);) {
      from += strspn(from, "0123456789abcdefx");
      size_t gap = strspn(from, ", .-");
      from += isdigit((unsigned char)from[gap]) ? gap : 0;
    }
    *to++ = 'N';
  }
  size_t length = to - text;
  if (length > TITLE_MESSAGE_BYTES)
    for (length = TITLE_MESSAGE_BYTES; (text[length] & 0xc0) == 0x80;) /* a whole character */
      length--;
  text[length] = '\0';
  return text;
}

/* A place says where results are wrong and not why, so two faults may share one by chance. */
static bool has_mechanism(const lp_outcome *failure) {
  return failure->cause && !strstr(failure->cause, "wrong only");
}

/* A library's long message names its fault, whichever operator ran into it. */
static bool has_telling_message(const lp_outcome *failure) {
  return (strcmp(failure->kind, LP_KIND_ERROR) == 0 ||
          strcmp(failure->kind, LP_KIND_REFUSED) == 0) &&
         strlen(failure->reason) >= TELLING_MESSAGE_BYTES;
}

static char *operator_of(const lp_case *described, const lp_node *node) {
  return lp_print("%s%s", described->is_fused ? "fused " : "", lp_node_name(node).text);
}

char *lp_finding_title(const lp_case *described, const lp_outcome *failure) {
  const char *cause = failure->cause;
  if (has_mechanism(failure))
    return strdup(cause);
  if (failure->node < 0 || strcmp(failure->kind, LP_KIND_MISSING) == 0 ||
      strcmp(failure->kind, LP_KIND_MALFORMED) == 0)
    return strdup(failure->kind);
  char *detail = without_numbers(cause               ? cause
                                 : failure->examples ? "no cause named"
                                                     : failure->reason);
  if (has_telling_message(failure))
    return detail;
  char *op = operator_of(described, &described->nodes[failure->node]);
  char *title = lp_print("%s: %s", op, detail);
  free(op);
  free(detail);
  return title;
}

char *lp_finding_name(const lp_case *described, const lp_outcome *failure) {
  char *title = lp_finding_title(described, failure);
  bool has_title = strcmp(title, failure->kind) != 0;
  char *name = lp_print("%s%s%s", failure->kind, has_title ? ": " : "", has_title ? title : "");
  free(title);
  return name;
}

/* ---- Groups ---- */

typedef struct group {
  char *key;
  int *value; /* an stb_ds array of cases, in order */
} group;

static void add_to_group(group **groups, const char *key, int index) {
  if (!*groups)
    sh_new_strdup(*groups);
  int *cases = shget(*groups, key);
  arrput(cases, index);
  shput(*groups, key, cases);
}

static int by_falling_size(const void *a, const void *b) {
  const int *first = ((const group *)a)->value, *second = ((const group *)b)->value;
  ptrdiff_t order = arrlen(second) - arrlen(first);
  return order ? (order > 0) - (order < 0) : first[0] - second[0];
}

/* No look-up may follow. */
static void sort_groups(group *groups) {
  if (groups)
    qsort(groups, shlenu(groups), sizeof *groups, by_falling_size);
}

static void free_groups(group *groups) {
  for (ptrdiff_t i = 0; i < shlen(groups); i++)
    arrfree(groups[i].value);
  shfree(groups);
}

/* ---- Printing ---- */

typedef struct printer {
  FILE *out;
  const lp_contest *contest;
  const lp_entrant *entrant;
} printer;

/* The ways in which a finding's cases differ. */
typedef enum aspect { OPERATORS, FORMATS, FILES, ASPECT_COUNT } aspect;

static char *formats_of(const lp_case *described, const lp_node *node) {
  int reads[LP_MAX_OPERANDS + 1];
  const char *to = described->tensors[node->results[0]].format.name;
  const char *from = lp_node_reads(node, reads) ? described->tensors[reads[0]].format.name : to;
  return strcmp(from, to) == 0 ? strdup(to) : lp_print("%s to %s", from, to);
}

static group *split(const printer *self, int *cases, aspect by) {
  const lp_corpus *corpus = &self->contest->corpus;
  group *groups = NULL;
  LP_EACH(index, cases) {
    const lp_case *described = &corpus->cases[*index];
    int node = self->entrant->outcomes[*index].node;
    if (by != FILES && node < 0)
      continue;
    char *name = by == FILES ? strdup(lp_corpus_file_of(corpus, described)->name)
                             : (by == FORMATS ? formats_of : operator_of)(described,
                                                                          &described->nodes[node]);
    add_to_group(&groups, name, *index);
    free(name);
  }
  sort_groups(groups);
  return groups;
}

static void print_spread(FILE *out, const char *what, const group *groups) {
  if (!groups)
    return;
  fprintf(out, "  %s:", what);
  for (ptrdiff_t i = 0; i < shlen(groups) && i < SHOWN_NAMES; i++)
    fprintf(out, "%s %s (%td)", i ? "," : "", groups[i].key, arrlen(groups[i].value));
  if (shlen(groups) > SHOWN_NAMES)
    fprintf(out, " and %td more", shlen(groups) - SHOWN_NAMES);
  fputc('\n', out);
}

/* The example is the case that is quickest to read and to repeat. */
static void print_example(const printer *self, int *cases) {
  const lp_case *all = self->contest->corpus.cases;
  int least = cases[0];
  LP_EACH(index, cases) {
    if (lp_case_work(&all[*index]) < lp_case_work(&all[least]))
      least = *index;
  }
  lp_failure_print(self->out, self->contest->options, &self->entrant->target, &all[least],
                   &self->entrant->outcomes[least]);
}

/* Wrong values without a cause may be several faults, so they get a few examples that differ. */
static void print_finding(const printer *self, const group *finding) {
  static const char *const names[ASPECT_COUNT] = {"operators", "formats", "files"};
  fprintf(self->out, "\nFINDING: %td cases on %s: %s\n", arrlen(finding->value),
          self->entrant->target.label, finding->key);
  group *spreads[ASPECT_COUNT];
  for (aspect by = 0; by < ASPECT_COUNT; by++)
    print_spread(self->out, names[by], spreads[by] = split(self, finding->value, by));

  const lp_outcome *failure = &self->entrant->outcomes[finding->value[0]];
  const group *varieties = spreads[shlen(spreads[FORMATS]) > 1 ? FORMATS : FILES];
  bool is_unexplained = failure->examples && !has_mechanism(failure);
  ptrdiff_t count = is_unexplained ? lp_min(shlen(varieties), UNEXPLAINED_EXAMPLES) : 1;
  fprintf(self->out, "  %td of them follow%s, and --json lists all.", count, count == 1 ? "s" : "");
  for (ptrdiff_t i = 0; i < count; i++)
    print_example(self, is_unexplained ? varieties[i].value : finding->value);
  for (aspect by = 0; by < ASPECT_COUNT; by++)
    free_groups(spreads[by]);
}

void lp_findings_print(FILE *out, const lp_contest *contest, const lp_entrant *entrant) {
  const lp_corpus *corpus = &contest->corpus;
  int *failed = NULL;
  for (int index = 0; index < arrlen(corpus->cases); index++)
    if (entrant->outcomes[index].verdict == LP_FAILED_CASE && !entrant->outcomes[index].known)
      arrput(failed, index);

  group *findings = NULL;
  LP_EACH(index, failed) {
    char *key = lp_finding_name(&corpus->cases[*index], &entrant->outcomes[*index]);
    add_to_group(&findings, arrlen(failed) > HANDFUL ? key : corpus->cases[*index].id, *index);
    free(key);
  }
  sort_groups(findings);
  printer self = {out, contest, entrant};
  for (ptrdiff_t i = 0; i < shlen(findings); i++)
    if (arrlen(findings[i].value) > 1)
      print_finding(&self, &findings[i]);
    else
      print_example(&self, findings[i].value);
  if (shlen(findings) < arrlen(failed))
    fprintf(out, "\n%td failures on %s make %td finding%s\n", arrlen(failed), entrant->target.label,
            shlen(findings), shlen(findings) == 1 ? "" : "s");
  free_groups(findings);
  arrfree(failed);
}
