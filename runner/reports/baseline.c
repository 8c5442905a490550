/* Writes, reads and compares baselines. */
#include "baseline.h"

#include "json.h"
#include "reading.h"

#include <stdlib.h>
#include <string.h>

enum { BASELINE_FORMAT = 1 };

/* All that the back end is given. */
static lp_hash_text definition_of(const lp_case *described, const lp_outcome *outcome) {
  lp_hash hash = lp_case_hash(described);
  lp_hash_extend(&hash, outcome->inputs);
  return lp_hash_to_text(hash);
}

static const char *field(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool is_zero(lp_hash hash) { return lp_hash_equal(hash, (lp_hash){0}); }

void lp_baseline_start(lp_baseline *baseline, uint64_t seed) {
  *baseline = (lp_baseline){.seed = seed, .backends = json_object()};
}

void lp_baseline_add(lp_baseline *baseline, const lp_target *target, const lp_case *described,
                     const lp_outcome *outcome) {
  if (!json_object_get(baseline->backends, target->label))
    json_object_set_new(baseline->backends, target->label,
                        json_pack("{s:s, s:s, s:s, s:{}}", "name", lp_target_fact(target, "name"),
                                  "version", lp_target_fact(target, "version"), "device",
                                  lp_target_fact(target, "device"), "cases"));
  json_object_set_new(
      json_object_get(json_object_get(baseline->backends, target->label), "cases"), described->id,
      json_pack("{s:s, s:s, s:s, s:s*}", "status", lp_verdict_names[outcome->verdict], "inputs",
                definition_of(described, outcome).text, "outputs",
                lp_hash_to_text(outcome->stable_outputs).text, "varying",
                is_zero(outcome->varying_nodes) ? NULL
                                                : lp_hash_to_text(outcome->varying_nodes).text));
}

bool lp_baseline_write(const lp_baseline *baseline, const char *path) {
  return lp_json_write(json_pack("{s:i, s:I, s:O}", "format", BASELINE_FORMAT, "seed",
                                 (json_int_t)baseline->seed, "backends", baseline->backends),
                       path);
}

static bool is_hash(const char *text) {
  size_t length = sizeof(lp_hash_text) - 1;
  return text && strspn(text, "0123456789abcdef") == length && !text[length];
}

static bool is_entry(const json_t *entry) {
  const char *status = field(entry, "status");
  bool has_status = false;
  for (lp_verdict verdict = LP_PASSED; status && verdict <= LP_SKIPPED; verdict++)
    has_status |= strcmp(status, lp_verdict_names[verdict]) == 0;
  return has_status && is_hash(field(entry, "inputs")) && is_hash(field(entry, "outputs"));
}

/* A damaged entry would count as redefined, which fails nothing. */
static bool check_entries(const lp_baseline *baseline) {
  const char *label, *id;
  json_t *backend, *entry;
  json_object_foreach(baseline->backends, label, backend) {
    json_t *cases = json_object_get(backend, "cases");
    if (!json_is_object(cases) || !field(backend, "device"))
      return lp_fail("%s: not a baseline that --record wrote: %.200s lacks its cases or its device",
                     baseline->path, label);
    json_object_foreach(cases, id, entry) {
      if (!is_entry(entry))
        return lp_fail("%s: not a baseline that --record wrote: %.200s lacks its status or a hash",
                       baseline->path, id);
    }
  }
  return true;
}

bool lp_baseline_read(lp_baseline *baseline, const char *path) {
  json_t *root = lp_json_read(path);
  if (!root)
    return false;
  json_int_t format = json_integer_value(json_object_get(root, "format"));
  const json_t *seed = json_object_get(root, "seed");
  *baseline =
      (lp_baseline){path, json_integer_value(seed), json_incref(json_object_get(root, "backends")),
                    .matched = json_object()};
  bool ok = format == BASELINE_FORMAT && json_is_integer(seed) && json_integer_value(seed) >= 0 &&
            json_object_size(baseline->backends) > 0;
  json_decref(root);
  if (!lp_check_not_newer(path, format, BASELINE_FORMAT))
    return false;
  return ok ? check_entries(baseline) : lp_fail("%s: not a baseline that --record wrote", path);
}

bool lp_baseline_match(lp_baseline *baseline, const lp_target *target, bool is_alone) {
  const json_t *recorded = json_object_get(baseline->backends, target->label);
  if (!recorded && is_alone && json_object_size(baseline->backends) == 1)
    recorded = json_object_iter_value(json_object_iter(baseline->backends));
  if (!recorded)
    return lp_fail("%s has no back end labelled %s", baseline->path, target->label);
  json_object_set(baseline->matched, target->label, json_object_get(recorded, "cases"));

  char *device = lp_clean_text(field(recorded, "device"), SIZE_MAX);
  if (strcmp(device, lp_target_fact(target, "device")) != 0)
    lp_note("%s was recorded on another device: %s", baseline->path,
            *device ? device : "an unnamed one");
  free(device);
  return true;
}

static lp_change classify(const json_t *entry, const lp_case *described,
                          const lp_outcome *outcome) {
  if (!entry)
    return LP_NEW;
  bool is_skipped = outcome->verdict == LP_SKIPPED;
  bool was_skipped = strcmp(field(entry, "status"), lp_verdict_names[LP_SKIPPED]) == 0;
  bool has_inputs = outcome->is_whole || !is_skipped; /* not so if it was too large to start */
  if (has_inputs && strcmp(field(entry, "inputs"), definition_of(described, outcome).text) != 0)
    return LP_REDEFINED;
  if (is_skipped != was_skipped)
    return is_skipped ? LP_NEWLY_SKIPPED : LP_NEW;
  const char *varied = field(entry, "varying");
  bool varies_alike = varied ? strcmp(varied, lp_hash_to_text(outcome->varying_nodes).text) == 0
                             : is_zero(outcome->varying_nodes);
  if (is_skipped || !varies_alike || (varied && is_zero(outcome->stable_outputs)))
    return LP_NOT_COMPARED;
  return strcmp(field(entry, "outputs"), lp_hash_to_text(outcome->stable_outputs).text) == 0
             ? LP_UNCHANGED
             : LP_CHANGED;
}

void lp_baseline_compare(lp_baseline *baseline, const lp_target *target, const lp_case *described,
                         lp_outcome *outcome) {
  const json_t *entry =
      json_object_get(json_object_get(baseline->matched, target->label), described->id);
  lp_change change = classify(entry, described, outcome);
  baseline->counts[change]++;
  if (change == LP_NEWLY_SKIPPED)
    lp_outcome_fail(outcome, LP_KIND_NEWLY_SKIPPED, outcome->node,
                    "it ran for the baseline; now: %s", outcome->reason);
  /* A case that has begun to fail has other bits for that reason. */
  bool has_failed = outcome->verdict == LP_FAILED_CASE;
  if (change == LP_CHANGED &&
      (!has_failed || strcmp(field(entry, "status"), lp_verdict_names[LP_FAILED_CASE]) == 0))
    lp_outcome_fail(
        outcome, LP_KIND_CHANGED_BITS, -1, "%s hash changed from %.32s, when it %.8s, to %s",
        has_failed ? "its results'" : "its results are allowed, but their", field(entry, "outputs"),
        field(entry, "status"), lp_hash_to_text(outcome->stable_outputs).text);
}

void lp_baseline_summarise(const lp_baseline *baseline, const lp_corpus *corpus, FILE *out) {
  struct lp_known_id *ids = corpus->ids;
  size_t removed = 0;
  const char *label, *id;
  json_t *cases, *entry;
  json_object_foreach(baseline->matched, label, cases) {
    json_object_foreach(cases, id, entry) { removed += shgeti(ids, id) < 0; }
  }
  const size_t *counts = baseline->counts;
  if (counts[LP_UNCHANGED] + counts[LP_CHANGED] == 0)
    lp_note("no case's bits could be compared with %s", baseline->path);
  fprintf(out,
          "baseline: %zu unchanged, %zu changed, %zu newly skipped, %zu new, %zu removed, %zu "
          "redefined, "
          "%zu not compared\n",
          counts[LP_UNCHANGED], counts[LP_CHANGED], counts[LP_NEWLY_SKIPPED], counts[LP_NEW],
          removed, counts[LP_REDEFINED], counts[LP_NOT_COMPARED]);
}

void lp_baseline_free(lp_baseline *baseline) {
  json_decref(baseline->backends);
  json_decref(baseline->matched);
}
