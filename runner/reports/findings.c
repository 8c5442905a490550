/* Groups failures, and prints each group with its count and one example. */
#include "findings.h"

#include "failure.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { HANDFUL = 10, SHOWN_NAMES = 6, TITLE_MESSAGE_BYTES = 160 };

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

char *lp_finding_title(const lp_case *described, const lp_outcome *failure) {
  const char *cause = failure->cause;
  /* A place says where results are wrong and not why, so two operators may share one by chance. */
  if (cause && !strstr(cause, "wrong only"))
    return strdup(cause);
  if (failure->node < 0 || strcmp(failure->kind, LP_KIND_MISSING) == 0 ||
      strcmp(failure->kind, LP_KIND_MALFORMED) == 0)
    return strdup(failure->kind);
  const lp_node *node = &described->nodes[failure->node];
  char *detail = without_numbers(cause               ? cause
                                 : failure->examples ? "no cause named"
                                                     : failure->reason);
  char *title = lp_print("%s%s%s: %s", described->is_fused ? "fused " : "", node->op,
                         node->gradients ? " gradient" : "", detail);
  free(detail);
  return title;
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

/* Takes over the groups. */
static void print_spread(FILE *out, const char *what, group *groups) {
  if (!groups)
    return;
  sort_groups(groups);
  fprintf(out, "  %s:", what);
  for (ptrdiff_t i = 0; i < shlen(groups) && i < SHOWN_NAMES; i++)
    fprintf(out, "%s %s (%td)", i ? "," : "", groups[i].key, arrlen(groups[i].value));
  if (shlen(groups) > SHOWN_NAMES)
    fprintf(out, " and %td more", shlen(groups) - SHOWN_NAMES);
  fputc('\n', out);
  free_groups(groups);
}

static char *formats_of(const lp_case *described, const lp_node *node) {
  int reads[LP_MAX_OPERANDS + 1];
  const char *to = described->tensors[node->results[0]].format.name;
  const char *from = lp_node_reads(node, reads) ? described->tensors[reads[0]].format.name : to;
  return strcmp(from, to) == 0 ? strdup(to) : lp_print("%s to %s", from, to);
}

static void print_finding(FILE *out, const lp_corpus *corpus, const lp_entrant *entrant,
                          const group *finding) {
  group *files = NULL, *formats = NULL;
  LP_EACH(index, finding->value) {
    const lp_case *described = &corpus->cases[*index];
    add_to_group(&files, corpus->files[corpus->tests[described->test].file].name, *index);
    int node = entrant->outcomes[*index].node;
    char *names = node < 0 ? NULL : formats_of(described, &described->nodes[node]);
    if (names)
      add_to_group(&formats, names, *index);
    free(names);
  }
  fprintf(out, "\nFINDING: %td cases on %s: %s\n", arrlen(finding->value), entrant->target.label,
          finding->key);
  print_spread(out, "files", files);
  print_spread(out, "formats", formats);
  fputs("  One of them follows, and --json lists all.", out);
}

/* The example is the case that is quickest to read and to repeat. */
static int least_work(const lp_corpus *corpus, int *cases) {
  int least = cases[0];
  LP_EACH(index, cases) {
    if (lp_case_work(&corpus->cases[*index]) < lp_case_work(&corpus->cases[least]))
      least = *index;
  }
  return least;
}

void lp_findings_print(FILE *out, const lp_contest *contest, const lp_entrant *entrant) {
  const lp_corpus *corpus = &contest->corpus;
  int *failed = NULL;
  for (int index = 0; index < arrlen(corpus->cases); index++)
    if (entrant->outcomes[index].verdict == LP_FAILED_CASE && !entrant->outcomes[index].known)
      arrput(failed, index);

  group *findings = NULL;
  LP_EACH(index, failed) {
    const lp_outcome *failure = &entrant->outcomes[*index];
    char *title = lp_finding_title(&corpus->cases[*index], failure);
    bool has_title = strcmp(title, failure->kind) != 0;
    char *key = lp_print("%s%s%s", failure->kind, has_title ? ": " : "", has_title ? title : "");
    add_to_group(&findings, arrlen(failed) > HANDFUL ? key : corpus->cases[*index].id, *index);
    free(key);
    free(title);
  }
  sort_groups(findings);
  for (const group *finding = findings; finding && finding < findings + shlen(findings);
       finding++) {
    if (arrlen(finding->value) > 1)
      print_finding(out, corpus, entrant, finding);
    int example = least_work(corpus, finding->value);
    lp_failure_print(out, contest->options, &entrant->target, &corpus->cases[example],
                     &entrant->outcomes[example]);
  }
  if (shlen(findings) < arrlen(failed))
    fprintf(out, "\n%td failures on %s make %td finding%s\n", arrlen(failed), entrant->target.label,
            shlen(findings), shlen(findings) == 1 ? "" : "s");
  free_groups(findings);
  arrfree(failed);
}
