/* Stores and restores outcomes, and says what makes two runs the same. */
#include "record.h"

#include "reports/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- Outcomes ---- */

static const int64_t MOST_ELEMENTS = 1LL << 51; /* in a case, at the limits of nodes and sizes */

/* The fields that are plain numbers. Each changes only with LP_RECORD_FORMAT. */
typedef struct figures {
  int64_t judged, undetermined, is_whole;
  lp_hash inputs, reference, outputs, stable_outputs, varying_nodes;
} figures;

static json_t *store_bytes(const void *data, size_t size) {
  char *text = lp_base64_encode(data, size);
  json_t *stored = json_string_nocheck(text);
  free(text);
  return stored;
}

static json_t *store_details(const lp_outcome *outcome) {
  return json_pack("{s:i, s:s*, s:s*, s:s*, s:O*, s:O*, s:O*}", "node", outcome->node, "kind",
                   outcome->kind, "cause", outcome->cause, "reason", outcome->reason, "examples",
                   outcome->examples, "map", outcome->map, "history", outcome->history);
}

json_t *lp_record_store(const lp_case *described, const lp_outcome *outcome) {
  const figures plain = {outcome->judged,         outcome->undetermined, outcome->is_whole,
                         outcome->inputs,         outcome->reference,    outcome->outputs,
                         outcome->stable_outputs, outcome->varying_nodes};
  json_t *details = outcome->verdict == LP_PASSED ? NULL : json_pack("[o]", store_details(outcome));
  LP_EACH(other, outcome->others) { json_array_append_new(details, store_details(other)); }
  return json_pack("{s:s, s:s, s:o, s:o, s:o*, s:O*}", "id", described->id, "status",
                   lp_verdict_names[outcome->verdict], "figures", store_bytes(&plain, sizeof plain),
                   "errors", lp_histogram_to_json(&outcome->errors), "details", details, "evidence",
                   outcome->evidence);
}

const char *lp_record_id(const json_t *record) {
  const char *id = json_string_value(json_object_get(record, "id"));
  return id ? id : "";
}

bool lp_is_printable(const json_t *stored) {
  bool is_clean = true;
  if (json_is_string(stored)) {
    char *clean = lp_clean_text(json_string_value(stored), SIZE_MAX);
    is_clean = strcmp(clean, json_string_value(stored)) == 0;
    free(clean);
  }
  size_t i;
  const char *key;
  json_t *part;
  json_array_foreach(stored, i, part) { is_clean = is_clean && lp_is_printable(part); }
  json_object_foreach((json_t *)stored, key, part) { is_clean = is_clean && lp_is_printable(part); }
  return is_clean;
}

static bool is_list_of(const json_t *list, bool (*is_item)(json_t *)) {
  size_t i;
  json_t *item;
  json_array_foreach(list, i, item) {
    if (!is_item(item))
      return false;
  }
  return !list || json_is_array(list);
}

#define FITS(value, ...) (json_unpack_ex(value, NULL, JSON_VALIDATE_ONLY, __VA_ARGS__) == 0)

static bool is_text(json_t *value) { return json_is_string(value); }
static bool is_code(json_t *value) { return FITS(value, "{s:s, s:s}", "value", "bits"); }

static bool is_example(json_t *value) {
  return FITS(value, "{s:s, s:s, s:s}", "at", "exact", "allowed") &&
         is_code(json_object_get(value, "result")) &&
         is_list_of(json_object_get(value, "operands"), is_code);
}

static bool is_count(int64_t count) { return count >= 0 && count <= MOST_ELEMENTS; }
static bool is_stored_count(json_t *value) { return is_count(json_integer_value(value)); }

static bool restore_details(json_t *details, const lp_case *described, lp_outcome *outcome,
                            bool has_failed) {
  const char *name = "", *cause = NULL, *reason, *const *kind = lp_failure_kinds;
  json_t *examples = NULL, *map = NULL, *history = NULL;
  int node;
  if (json_unpack(details, "{s:i, s?s, s?s, s:s, s?o, s?o, s?o}", "node", &node, "kind", &name,
                  "cause", &cause, "reason", &reason, "examples", &examples, "map", &map, "history",
                  &history) != 0 ||
      node < -1 || node >= arrlen(described->nodes) || !lp_is_printable(details) ||
      !is_list_of(examples, is_example) || !is_list_of(history, is_text))
    return false;
  if (!has_failed)
    return lp_outcome_skip(outcome, node, reason);
  while (*kind && strcmp(*kind, name) != 0)
    kind++;
  if (!*kind)
    return false;
  lp_outcome *failure = lp_outcome_fail(outcome, *kind, node, "%s", reason);
  failure->cause = cause ? lp_clean_text(cause, SIZE_MAX) : NULL;
  failure->examples = json_incref(examples);
  failure->map = json_incref(map);
  failure->history = json_incref(history);
  return true;
}

bool lp_record_restore(const json_t *record, const lp_case *described, lp_outcome *outcome) {
  const char *status, *text;
  json_t *details = NULL, *evidence = NULL, *entry;
  figures plain;
  lp_outcome_clear(outcome);
  if (json_unpack((json_t *)record, "{s:s, s:s, s?o, s?o}", "status", &status, "figures", &text,
                  "details", &details, "evidence", &evidence) != 0 ||
      !lp_base64_decode(text, &plain, sizeof plain) || !is_count(plain.judged) ||
      !is_count(plain.undetermined) ||
      !is_list_of(json_object_get(record, "errors"), is_stored_count))
    return false;
  size_t i;
  json_array_foreach(details, i, entry) {
    if (!restore_details(entry, described, outcome,
                         strcmp(status, lp_verdict_names[LP_FAILED_CASE]) == 0))
      return false;
  }
  outcome->verdict = details ? outcome->verdict : LP_PASSED;
  outcome->judged = plain.judged;
  outcome->undetermined = plain.undetermined;
  outcome->errors = lp_histogram_from_json(json_object_get(record, "errors"));
  outcome->is_whole = plain.is_whole;
  outcome->inputs = plain.inputs;
  outcome->reference = plain.reference;
  outcome->outputs = plain.outputs;
  outcome->stable_outputs = plain.stable_outputs;
  outcome->varying_nodes = plain.varying_nodes;
  outcome->evidence = json_incref(evidence);
  return outcome->verdict != LP_NOT_RUN && strcmp(status, lp_verdict_names[outcome->verdict]) == 0;
}

lp_case_place *lp_case_places(const lp_corpus *corpus) {
  lp_case_place *places = NULL;
  shdefault(places, -1);
  for (int i = 0; i < arrlen(corpus->cases); i++)
    shput(places, corpus->cases[i].id, i);
  return places;
}

/* ---- Runs ---- */

static json_t *clean_string(const char *text) {
  char *clean = lp_clean_text(text, SIZE_MAX);
  json_t *string = json_string(clean);
  free(clean);
  return string;
}

/* Each key completes "they differ in". */
json_t *lp_run_identity(const lp_contest *contest) {
  const lp_options *options = contest->options;
  const lp_corpus *corpus = &contest->corpus;
  json_t *backends = json_array(), *profiles = json_array(), *libraries = json_array();
  LP_EACH(entrant, contest->entrants) {
    const lp_target *target = &entrant->target;
    json_array_append_new(backends,
                          json_pack("[s, s, s, o]", target->label, lp_target_fact(target, "name"),
                                    lp_target_fact(target, "version"),
                                    clean_string(strchrnul(target->spec, ','))));
    json_array_append_new(profiles, json_pack("O?", lp_profile_departures(target->profile)));
    if (options->certifies)
      json_array_append_new(libraries, json_pack("[s, O]", lp_target_fact(target, "device"),
                                                 json_object_get(target->description, "digests")));
  }
  lp_digest cases = corpus->whole.text[0] ? corpus->whole : lp_cases_digest(corpus->cases);
  return json_pack("{s:s, s:b, s:s?, s:s, s:I, s:i, s:o, s:o, s:o}", "lprun's version",
                   LPRUN_VERSION, "whether they certify", options->certifies, "their suite",
                   options->selection.suite.name, "their cases", cases.text, "their seed",
                   (json_int_t)options->seed, "their number of shards",
                   options->selection.shard.count, "their back ends", backends, "their profiles",
                   profiles, "their devices or libraries", libraries);
}

const char *lp_run_difference(const json_t *a, const json_t *b) {
  const char *key;
  json_t *value;
  json_object_foreach((json_t *)a, key, value) {
    if (!json_equal(value, json_object_get(b, key)))
      return key;
  }
  return NULL;
}

/* ---- Shards ---- */

json_t *lp_shard_to_json(const lp_contest *contest, json_t *records) {
  const lp_options *options = contest->options;
  json_t *paths = json_array(), *backends = json_array();
  LP_EACH(path, options->paths) {
    char *absolute = lp_corpus_absolute_path(*path);
    json_array_append_new(paths, clean_string(absolute));
    free(absolute);
  }
  LP_EACH(entrant, contest->entrants) {
    json_array_append_new(backends,
                          json_pack("{s:o, s:o, s:O}", "spec", clean_string(entrant->target.spec),
                                    "description", lp_target_to_json(&entrant->target), "records",
                                    json_array_get(records, entrant - contest->entrants)));
  }
  const char *profile = options->defaults.profile;
  return json_pack("{s:i, s:i, s:o, s:o, s:b, s:o*, s:o}", "format", LP_RECORD_FORMAT, "number",
                   options->selection.shard.number, "run", lp_run_identity(contest), "paths", paths,
                   "filtered", lp_selection_is_filtered(&options->selection), "profile",
                   profile ? clean_string(profile) : NULL, "backends", backends);
}

bool lp_shard_write(json_t *shard, const char *folder) {
  char *path = lp_print("%s/%s", folder, LP_SHARD_FILE);
  bool ok =
      (mkdir(folder, 0777) == 0 || errno == EEXIST || lp_fail("%s: %s", folder, strerror(errno))) &&
      lp_json_write(json_pack("{s:i, s:O}", "format", LP_RECORD_FORMAT, "shard", shard), path);
  free(path);
  return ok;
}
