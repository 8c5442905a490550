/* Builds and writes JSON reports. */
#include "json.h"

#include "writing.h"

#include <stdlib.h>

enum { REPORT_FORMAT = 1 };

/* What a failure or a skip has to say. */
static json_t *details_to_json(const lp_case *described, const lp_outcome *outcome) {
  json_t *object =
      json_pack("{s:s*, s:s*, s:s*, s:O*, s:O*, s:s*}", "kind", outcome->kind, "cause",
                outcome->cause, "reason", outcome->reason, "examples", outcome->examples, "history",
                outcome->history, "known_reason", outcome->known);
  if (outcome->known)
    json_object_set_new(object, "known", json_true());
  if (outcome->node >= 0) {
    json_object_set_new(object, "node",
                        json_string(lp_node_name(&described->nodes[outcome->node]).text));
    json_object_set_new(object, "node_number", json_integer(outcome->node + 1));
  }
  return object;
}

static json_t *case_to_json(const lp_case *described, const lp_target *target,
                            const lp_outcome *outcome) {
  json_t *object =
      json_pack("{s:s, s:s, s:s, s:s}", "id", described->id, "backend", target->label, "status",
                lp_verdict_names[outcome->verdict], "hash", lp_hash_to_text(outcome->outputs).text);
  json_object_update_new(object, details_to_json(described, outcome));
  if (outcome->others)
    json_object_set_new(object, "also", json_array());
  LP_EACH(other, outcome->others) {
    json_array_append_new(json_object_get(object, "also"), details_to_json(described, other));
  }
  if (outcome->undetermined)
    json_object_set_new(object, "undetermined", json_integer(outcome->undetermined));
  return object;
}

json_t *lp_json_report(const lp_contest *contest) {
  json_t *backends = json_array(), *cases = json_array();
  json_int_t counts[LP_SKIPPED + 1] = {0};
  LP_EACH(entrant, contest->entrants) {
    json_array_append_new(backends, lp_target_to_json(&entrant->target));
    for (ptrdiff_t i = 0; i < arrlen(contest->corpus.cases); i++) {
      const lp_outcome *outcome = &entrant->outcomes[i];
      counts[outcome->verdict]++;
      if (outcome->verdict != LP_NOT_RUN)
        json_array_append_new(cases,
                              case_to_json(&contest->corpus.cases[i], &entrant->target, outcome));
    }
  }
  return json_pack("{s:i, s:s, s:I, s:{s:I, s:I, s:I}, s:o, s:o}", "format", REPORT_FORMAT, "lprun",
                   LPRUN_VERSION, "seed", (json_int_t)contest->options->seed, "summary", "passed",
                   counts[LP_PASSED], "failed", counts[LP_FAILED_CASE], "skipped",
                   counts[LP_SKIPPED], "backends", backends, "cases", cases);
}

bool lp_json_write(json_t *value, const char *path) {
  char *text = json_dumps(value, JSON_INDENT(1) | JSON_SORT_KEYS | JSON_REAL_PRECISION(6));
  char *line = lp_print("%s\n", text);
  bool written = lp_write_text(path, line);
  free(line);
  free(text);
  json_decref(value);
  return written;
}
