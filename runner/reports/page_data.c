/* Lays a run out for the page's script: columns of small integers, and one copy of each value. */
#include "pages.h"

#include "failure.h"
#include "findings.h"

#include <stdlib.h>
#include <string.h>

/* A proof and a map take some kilobytes. So on each back end the smallest failures get them, and
 * after those the first few of each finding in each cell of the grid. */
enum { PROVEN_FAILURES = 1000, PROVEN_OF_EACH_SORT = 3 };

typedef struct builder {
  const lp_contest *contest;
  json_t *pool; /* its first value is null */
  struct {
    char *key; /* a value's JSON */
    json_int_t value;
  } * places;
} builder;

/* Takes over `value`, which may be NULL. Returns its place in the pool. */
static json_t *pooled(builder *self, json_t *value) {
  if (!value)
    return json_integer(0);
  char *key = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
  json_int_t place = shget(self->places, key);
  if (!place) {
    place = (json_int_t)json_array_size(self->pool);
    shput(self->places, key, place);
    json_array_append(self->pool, value);
  }
  free(key);
  json_decref(value);
  return json_integer(place);
}

static void append(builder *self, json_t *columns, const char *name, json_t *value) {
  json_array_append_new(json_object_get(columns, name), pooled(self, value));
}

/* Takes over `text`. */
static json_t *string_of(char *text) {
  char *clean = lp_clean_lines(text);
  json_t *string = json_string(clean);
  free(clean);
  free(text);
  return string;
}

/* ---- Cells of the grid ---- */

/* Comparisons return bool, and `where` starts with one. */
static int width_of(const lp_format *format) {
  return format->kind == LP_BOOL ? INT32_MAX : format->bits - format->padding_bits;
}

/* A call's format is its first operand's, or its result's if that is narrower. */
static json_t *cell_of(const lp_case *described, const lp_node *node) {
  int reads[LP_MAX_OPERANDS + 1];
  bool is_valid = described->notes[node - described->nodes].demand != LP_MUST_REFUSE;
  const lp_format *result = &described->tensors[node->results[0]].format;
  const lp_format *format =
      lp_node_reads(node, reads) ? &described->tensors[reads[0]].format : result;
  if (is_valid && width_of(result) < width_of(format))
    format = result;
  return json_sprintf("%s/%s", lp_node_name(node).text, format->name);
}

/* A node of -1 stands for all. So does any node of a fused run, which is one call. */
static void add_cells(json_t *cells, const lp_case *described, int node) {
  for (int i = 0; i < arrlen(described->nodes); i++)
    if (i == node || (node >= 0 && described->is_fused) ||
        (node < 0 && described->notes[i].demand != LP_CONTROL)) {
      json_t *cell = cell_of(described, &described->nodes[i]);
      json_object_set_new(cells, json_string_value(cell), json_integer(1));
      json_decref(cell);
    }
}

/* The keys are the cells. A failure or a skip counts only against the calls that it names. */
static json_t *cells_of(const lp_case *described, const lp_outcome *outcome) {
  json_t *cells = json_object();
  add_cells(cells, described, outcome->verdict == LP_PASSED ? -1 : outcome->node);
  LP_EACH(other, outcome->others) {
    if (!other->known == !outcome->known)
      add_cells(cells, described, other->node);
  }
  return cells;
}

/* ---- Cases ---- */

/* Those that the ID leaves out, for patterns to match. */
static json_t *hidden_axes(const lp_case *described, const char *shown) {
  json_t *hidden = json_array();
  char *axes = strdup(described->axes), *in_id = lp_print(",%s", shown);
  for (char *rest = axes, *axis; (axis = strsep(&rest, ","));)
    if (*axis && !lp_pattern_matches(axis, "", in_id))
      json_array_append_new(hidden, json_string(axis));
  free(in_id);
  free(axes);
  return hidden;
}

static json_t *list_cases(builder *self) {
  const lp_corpus *corpus = &self->contest->corpus;
  json_t *columns = json_pack("{s:[], s:[], s:[]}", "test", "shown", "hidden");
  LP_EACH(described, corpus->cases) {
    const lp_test *test = &corpus->tests[described->test];
    size_t length =
        strlen(corpus->roots[corpus->files[test->file].root].prefix) + strlen(test->name);
    const char *shown = described->id + length + (described->id[length] == ':');
    append(self, columns, "test", json_stringn(described->id, length));
    append(self, columns, "shown", json_string(shown));
    append(self, columns, "hidden", hidden_axes(described, shown));
  }
  return columns;
}

/* ---- Outcomes ---- */

/* With a line break for the ID, so that a file's failures share one. */
static json_t *repeat_command(const builder *self, const lp_target *target,
                              const lp_case *described) {
  char *command;
  size_t size;
  FILE *out = open_memstream(&command, &size);
  lp_failure_print_repeat(out, self->contest->options, target, described);
  fclose(out);
  char *id = strstr(command, described->id);
  const char *after = id + strlen(described->id);
  *id = '\n';
  memmove(id + 1, after, strlen(after) + 1);
  return string_of(command);
}

/* What the script says of a case that did not pass. */
static json_t *note_of(builder *self, const lp_target *target, const lp_case *described,
                       const lp_outcome *outcome) {
  if (outcome->verdict != LP_FAILED_CASE)
    return outcome->reason
               ? json_pack("{s:o}", "reason", pooled(self, json_string(outcome->reason)))
               : NULL;
  return json_pack("{s:o, s:o, s:o, s:o}", "reason", pooled(self, json_string(outcome->reason)),
                   "finding", pooled(self, string_of(lp_finding_name(described, outcome))), "known",
                   pooled(self, json_string(outcome->known)), "repeat",
                   pooled(self, repeat_command(self, target, described)));
}

typedef struct sized_case {
  double work;
  int index;
} sized_case;

static int by_rising_work(const void *a, const void *b) {
  const sized_case *first = a, *second = b;
  int order = (first->work > second->work) - (first->work < second->work);
  return order ? order : first->index - second->index;
}

static json_t *proof_of(int index, const lp_case *described, const lp_outcome *outcome) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  lp_failure_print_account(out, described, outcome);
  fclose(out);
  return json_pack("{s:i, s:o, s:O*}", "case", index, "text", string_of(text), "map", outcome->map);
}

/* The smallest cases come first. */
static json_t *list_proofs(const lp_corpus *corpus, const lp_outcome *outcomes,
                           const json_t *cells) {
  sized_case *failed = NULL;
  for (int index = 0; index < arrlen(corpus->cases); index++)
    if (outcomes[index].verdict == LP_FAILED_CASE)
      arrput(failed, ((sized_case){lp_case_work(&corpus->cases[index]), index}));
  if (failed)
    qsort(failed, arrlenu(failed), sizeof *failed, by_rising_work);
  struct {
    char *key;
    int value;
  } *seen = NULL;
  sh_new_strdup(seen);
  json_t *proofs = json_array();
  LP_EACH(next, failed) {
    const lp_case *described = &corpus->cases[next->index];
    const lp_outcome *outcome = &outcomes[next->index];
    char *finding = lp_finding_name(described, outcome);
    char *sort = lp_print("%lld %s %s", json_integer_value(json_array_get(cells, next->index)),
                          finding, outcome->known ? outcome->known : "");
    int count = shget(seen, sort);
    shput(seen, sort, count + 1);
    if (json_array_size(proofs) < PROVEN_FAILURES || count < PROVEN_OF_EACH_SORT)
      json_array_append_new(proofs, proof_of(next->index, described, outcome));
    free(sort);
    free(finding);
  }
  shfree(seen);
  arrfree(failed);
  return proofs;
}

static json_t *list_outcomes(builder *self, const lp_entrant *entrant) {
  const lp_corpus *corpus = &self->contest->corpus;
  json_t *columns = json_pack("{s:s, s:[], s:[], s:[], s:[], s:[]}", "label", entrant->target.label,
                              "status", "cells", "note", "errors", "undetermined");
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++) {
    const lp_case *described = &corpus->cases[i];
    const lp_outcome *outcome = &entrant->outcomes[i];
    append(self, columns, "status",
           json_string(outcome->known ? "known" : lp_verdict_names[outcome->verdict]));
    append(self, columns, "cells", cells_of(described, outcome));
    append(self, columns, "note", note_of(self, &entrant->target, described, outcome));
    append(self, columns, "errors", lp_histogram_to_json(&outcome->errors));
    append(self, columns, "undetermined",
           outcome->undetermined ? json_integer(outcome->undetermined) : NULL);
  }
  json_object_set_new(columns, "proofs",
                      list_proofs(corpus, entrant->outcomes, json_object_get(columns, "cells")));
  return columns;
}

json_t *lp_page_data(const lp_contest *contest) {
  builder self = {contest, json_pack("[n]"), NULL};
  sh_new_strdup(self.places);
  json_t *cases = list_cases(&self), *backends = json_array();
  LP_EACH(entrant, contest->entrants) {
    json_array_append_new(backends, list_outcomes(&self, entrant));
  }
  shfree(self.places);
  json_t *formats = json_array(), *limits = json_array();
  for (const lp_format *format = lp_formats; *format->name; format++)
    json_array_append_new(formats, json_string(format->name));
  for (int bin = 0; bin < LP_LIMITED_BINS; bin++)
    json_array_append_new(limits, json_integer((json_int_t)lp_error_bin_limits[bin]));
  return json_pack("{s:o, s:o, s:o, s:o, s:o}", "formats", formats, "binLimits", limits, "cases",
                   cases, "backends", backends, "pool", self.pool);
}
