/* Gives the pages' templates their values. */
#include "pages.h"

#include "conclusion.h"
#include "embed.h"
#include "template.h"
#include "writing.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_FORMAT = 1 };

#define EMBED(name, file) LP_EMBED(lp_page_##name, LPRUN_PAGES_DIR "/" file)
EMBED(base_style, "base.css");
EMBED(certificate, "certificate.html");
EMBED(report, "report.html");
EMBED(report_style, "report.css");
EMBED(model, "model.js");
EMBED(figures, "figures.js");
EMBED(grid, "grid.js");
EMBED(view, "view.js");

/* ---- Departures ---- */

static void print_setting(FILE *out, const json_t *value) {
  if (json_is_string(value))
    fputs(json_string_value(value), out);
  else if (!json_is_array(value))
    json_dumpf(value, out, JSON_ENCODE_ANY);
  for (size_t i = 0; i < json_array_size(value); i++) {
    fputs(i ? ", " : "", out);
    print_setting(out, json_array_get(value, i));
  }
}

/* Its `operators`, `formats` and `calls`, where it has them, and all else as `permits`. */
static json_t *word_departure(json_t *departure) {
  json_t *worded = json_pack("{s:[]}", "permits"), *value;
  const char *key;
  json_object_foreach(departure, key, value) {
    if (strcmp(key, "gradients") == 0) {
      json_object_set_new(worded, "calls",
                          json_string(json_is_true(value) ? "gradients only" : "not gradients"));
      continue;
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool is_scope = strcmp(key, "operators") == 0 || strcmp(key, "formats") == 0;
    if (!is_scope)
      fprintf(out, "%s%s", key, json_is_true(value) ? "" : " = ");
    if (!json_is_true(value))
      print_setting(out, value);
    fclose(out);
    if (is_scope)
      json_object_set_new(worded, key, json_string(*text ? text : "none"));
    else
      json_array_append_new(json_object_get(worded, "permits"), json_pack("{s:s}", "text", text));
    free(text);
  }
  return worded;
}

static void add_departures(json_t *values, const json_t *departures) {
  json_t *rows = json_array();
  for (size_t i = 0; i < json_array_size(departures); i++) {
    /* In the order that a shard's report has. */
    char *text = json_dumps(json_array_get(departures, i), JSON_SORT_KEYS);
    json_t *sorted = json_loads(text, 0, NULL);
    json_array_append_new(rows, word_departure(sorted));
    json_decref(sorted);
    free(text);
  }
  json_object_set_new(values, "departures", rows);
  json_object_set_new(values, "departure_count", json_integer((json_int_t)json_array_size(rows)));
  json_object_set_new(values, "departs", json_boolean(json_array_size(rows)));
}

/* ---- The certificate ---- */

char *lp_certificate_page(const json_t *certificate) {
  const json_t *backend = json_object_get(certificate, "backend");
  const json_t *suite = json_object_get(certificate, "suite");
  json_t *libraries = json_array(), *digest;
  const char *path;
  json_object_foreach(json_object_get(backend, "digests"), path, digest) {
    json_array_append_new(libraries, json_pack("{s:s, s:O}", "path", path, "digest", digest));
  }
  const char *source = json_string_value(json_object_get(certificate, "source"));
  json_t *values = json_pack(
      "{s:s, s:b, s:b, s:o, s:O, s:O, s:O}", "base_style", lp_page_base_style, "is_imported",
      strcmp(source, "imported") == 0, "has_libraries", json_array_size(libraries) > 0, "libraries",
      libraries, "suite_name", json_object_get(suite, "name"), "suite_digest",
      json_object_get(suite, "digest"), "suite_cases", json_object_get(suite, "cases"));
  json_object_update(values, (json_t *)certificate);
  json_object_update(values, (json_t *)backend);
  add_departures(values, json_object_get(json_object_get(certificate, "profile"), "departures"));
  return lp_template_fill(lp_page_certificate, values);
}

/* ---- The report ---- */

typedef struct tally {
  json_int_t cases[LP_SKIPPED + 1]; /* by verdict, without the known failures */
  json_int_t known;
  json_int_t judged, undetermined, counted; /* elements; the last are those in histograms */
} tally;

static void count_cases(tally *counts, const lp_corpus *corpus, const lp_entrant *entrant) {
  for (ptrdiff_t i = 0; i < arrlen(corpus->cases); i++) {
    const lp_outcome *outcome = &entrant->outcomes[i];
    ++*(outcome->known ? &counts->known : &counts->cases[outcome->verdict]);
    counts->judged += outcome->judged;
    counts->undetermined += outcome->undetermined;
    for (int bin = 0; bin < LP_ERROR_BINS; bin++)
      counts->counted += outcome->errors.counts[false][bin] + outcome->errors.counts[true][bin];
  }
}

static json_t *tally_to_json(tally counts) {
  const json_int_t *cases = counts.cases;
  return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:b, s:b, s:b}", "passed", cases[LP_PASSED],
                   "failed", cases[LP_FAILED_CASE], "skipped", cases[LP_SKIPPED], "not_run",
                   cases[LP_NOT_RUN], "known", counts.known, "judged", counts.judged,
                   "undetermined", counts.undetermined, "has_failed", cases[LP_FAILED_CASE] > 0,
                   "has_known", counts.known > 0, "has_not_run", cases[LP_NOT_RUN] > 0);
}

static json_t *describe_backend(const lp_corpus *corpus, const lp_entrant *entrant) {
  tally counts = {0};
  count_cases(&counts, corpus, entrant);
  json_t *values = tally_to_json(counts);
  json_object_update_new(values, lp_target_to_json(&entrant->target));
  add_departures(values, lp_profile_departures(entrant->target.profile));
  const char *mark = counts.cases[LP_FAILED_CASE] ? "failed"
                     : counts.known               ? "known"
                     : counts.cases[LP_PASSED]    ? "passed"
                                                  : "skipped";
  json_object_set_new(values, "mark", json_string(mark));
  return values;
}

/* An import, a merge or a list of IDs takes its cases from any tier. */
static json_t *describe_selection(const lp_contest *contest) {
  const lp_selection *selection = &contest->options->selection;
  bool has_tier = !selection->exported && !selection->list_path;
  return json_pack(
      "{s:I, s:I, s:s*, s:s*, s:b, s:b, s:i, s:i}", "seed", (json_int_t)contest->options->seed,
      "case_count", (json_int_t)arrlen(contest->corpus.cases), "tier",
      has_tier ? lp_tier_names[selection->tier] : NULL, "suite", selection->suite.name,
      "is_filtered", lp_selection_is_filtered(selection), "is_shard", selection->shard.count > 0,
      "shard", selection->shard.number, "shards", selection->shard.count);
}

/* Takes over `data`. Only a < could end its element or start a comment, and JSON has one only in a
 * string, where it may be an escape. */
static json_t *spell_for_script(json_t *data) {
  char *json = json_dumps(data, JSON_COMPACT | JSON_SORT_KEYS), *text;
  json_decref(data);
  size_t size;
  FILE *out = open_memstream(&text, &size);
  for (char *rest = json, *piece; (piece = strsep(&rest, "<"));)
    fprintf(out, "%s%s", piece, rest ? "\\u003c" : "");
  fclose(out);
  json_t *spelt = json_stringn_nocheck(text, size);
  free(text);
  free(json);
  return spelt;
}

bool lp_html_write(const lp_contest *contest, lp_conclusion conclusion, const char *path) {
  static const char *const verdicts[] = {"Passed", "Failed", "No verdict"};
  static const char *const marks[] = {"passed", "failed", "broken"};
  tally counts = {0};
  json_t *backends = json_array();
  LP_EACH(entrant, contest->entrants) {
    count_cases(&counts, &contest->corpus, entrant);
    json_array_append_new(backends, describe_backend(&contest->corpus, entrant));
  }
  json_t *values = tally_to_json(counts);
  json_object_update_new(values, describe_selection(contest));
  json_object_update_new(
      values,
      json_pack("{s:i, s:s, s:s, s:s, s:s*, s:s*, s:b, s:o, s:o}", "format", PAGE_FORMAT, "lprun",
                LPRUN_VERSION, "verdict", verdicts[conclusion.status], "mark",
                marks[conclusion.status], "flaw", conclusion.flaw, "remark", conclusion.remark,
                "is_partly_counted", counts.counted + counts.undetermined < counts.judged,
                "backends", backends, "data", spell_for_script(lp_page_data(contest))));
  json_object_set_new(values, "style",
                      json_sprintf("%s%s", lp_page_base_style, lp_page_report_style));
  json_object_set_new(
      values, "script",
      json_sprintf("%s%s%s%s", lp_page_model, lp_page_figures, lp_page_grid, lp_page_view));
  char *page = lp_template_fill(lp_page_report, values);
  bool written = lp_write_text(path, page);
  free(page);
  return written;
}
