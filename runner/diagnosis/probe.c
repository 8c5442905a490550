/* Goes through families and formats. Roundings and accumulators are read from results. Any other
 * departure is declared only if a case that shows it fails without it, and passes with it. */
#include "probe.h"

#include "text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char PRELUDE[] =
    "local F = '%s' local f = lp.formats[F] local normal = lp.normal(0, 1) "
    "local function input(values, shape) return lp.input(F, shape or { 16, 64 }, values) end "
    "local function columns(values) return lp.input(F, { 64, 16 }, values, { strides = { 1, 64 } "
    "}) end "
    "local wide = { dtype = f.bits <= 8 and 'f32' or F } %s";

static const struct symptom {
  const char *family, *key, *words, *test_keys, *body;
} symptoms[] = {
    {"cast", "flush_subnormals", "flushes subnormals", "",
     "lp.check(input(f.min_positive):cast(F == 'f32' and 'f64' or 'f32'))"
     "if f.bits < 32 or F == 'f32' then lp.check(lp.input(F == 'f32' and 'f64' or 'f32', { 64 }, "
     "f.min_positive):cast(F)) end"},
    {"elementwise", "flush_subnormals", "flushes subnormals", "",
     "local tiny, least = input(f.min_positive), input(f.min_normal)"
     "lp.check(tiny + least, tiny - least, least * 0.5, tiny * 2, least / 2)"},
    {"elementwise", "reciprocal_division", "divides by a reciprocal", "",
     "lp.check(input(normal, { 65536 }) / input(lp.uniform(1, 4), { 65536 }))"},
    {"elementwise", "narrow_steps", "rounds gradients' steps", "",
     "local x, y = input(normal), input(lp.uniform(1, 2), { 64 })"
     "lp.check(lp.grad(x * y, { y }, normal), lp.grad(x / y, { x, y }, lp.uniform(1, 2)))"},
    {"elementwise", "excess_precision", "leaves fused intermediates unrounded", "fuse = true,",
     "lp.check(input(normal) * input(normal) + input(normal))"},
    {"reduction", "flush_subnormals", "flushes subnormals", "",
     "lp.check(input(f.min_positive):sum { axes = 1 })"},
    {"reduction", "narrow_steps", "rounds gradients' steps", "",
     "local x = input(normal, { 1024, 7 }) lp.check(lp.grad(x:mean { axes = 1 }, { x }, "
     "lp.uniform(1, 4)))"},
    {"reduction", "nondeterministic", "varies from run to run", "repeats = 4,",
     "lp.check(input(lp.uniform(-1, 1), { 1 << 21 }):sum())"},
    {"product", "flush_subnormals", "flushes subnormals", "",
     "local x, y = input(0):with({ {}, 0 }, f.min_normal / 2), input(0):with({ {}, 0 }, "
     "f.min_normal)"
     "lp.check(lp.matmul(x, columns(2), wide), lp.matmul(y, columns(0.5), wide))"},
    {"product", "tf32_operands", "rounds operands to tf32", "",
     "lp.check(lp.matmul(lp.witness.full_width_operand(F, { 64, 64 }, { 64, 64 })))"},
    {"product", "narrow_steps", "rounds products or gradients' steps", "",
     "lp.check(lp.matmul(lp.witness.full_width_product(F, { 16, 64 }, { 64, 16 })))"
     "local x, y = input(lp.integers(-4, 5), { 9, 64, 16 }), input(1, { 16, 16 })"
     "lp.check(lp.grad(lp.matmul(x, y), { y }, lp.integers(-4, 5)))"},
    {"product", "nondeterministic", "varies from run to run", "repeats = 4,",
     "lp.check(lp.matmul(input(normal, { 32, 16384 }), input(normal, { 16384, 32 }), wide))"},
};

/* ---- Experiments ---- */

void lp_probe_note(lp_prober *prober, const char *format, ...) {
  char words[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(words, sizeof words, format, arguments);
  va_end(arguments);
  char *findings = lp_print("%s%s%s", prober->findings ? prober->findings : "",
                            prober->findings ? "; " : "", words);
  free(prober->findings);
  prober->findings = findings;
}

static bool observe(lp_prober *prober, const char *keys, const char *body, lp_corpus *corpus,
                    lp_outcome *outcome) {
  char *text = lp_print(PRELUDE, prober->format->name, body);
  prober->is_broken = prober->is_broken || !lp_lab_load_body(corpus, "probe", keys, text) ||
                      !lp_lab_observe(prober->lab, corpus->cases, outcome);
  free(text);
  return !prober->is_broken;
}

bool lp_probe_read(lp_prober *prober, double *values, int count, const char *expression, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, expression);
  vsnprintf(text, sizeof text, expression, arguments);
  va_end(arguments);
  char *body = lp_print("lp.check(%s)", text);
  lp_corpus corpus = {0};
  lp_outcome outcome = {0};
  lp_view result = {0};
  if (observe(prober, "", body, &corpus, &outcome))
    result = lp_lab_result(corpus.cases, &outcome, corpus.cases->checked[0]);
  for (int i = 0; result.data && i < count; i++)
    values[i] = lp_format_to_double(result.format, lp_view_code_at(&result, i));
  lp_outcome_clear(&outcome);
  lp_corpus_free(&corpus);
  free(body);
  return result.data != NULL;
}

/* Judges a symptom's case under what has been found so far. */
static lp_verdict judge(lp_prober *prober, const struct symptom *symptom) {
  json_t *departures = json_pack("[o]", json_deep_copy(prober->departure));
  char message[256];
  lp_target *target = &prober->lab->target;
  lp_profile_free(target->profile);
  target->profile = lp_profile_of_departures(departures, message, sizeof message);
  json_decref(departures);

  lp_corpus corpus = {0};
  lp_outcome outcome = {0};
  observe(prober, symptom->test_keys, symptom->body, &corpus, &outcome);
  lp_verdict verdict = outcome.verdict;
  lp_outcome_clear(&outcome);
  lp_corpus_free(&corpus);
  return verdict;
}

/* Returns whether the back end runs the case. */
static bool look_for(lp_prober *prober, const struct symptom *symptom) {
  lp_verdict verdict = judge(prober, symptom);
  if (verdict != LP_FAILED_CASE)
    return verdict == LP_PASSED;
  json_object_set_new(prober->departure, symptom->key, json_true());
  if (judge(prober, symptom) != LP_FAILED_CASE) {
    lp_probe_note(prober, "%s", symptom->words);
  } else {
    json_object_del(prober->departure, symptom->key);
    prober->has_fault = true;
  }
  return true;
}

/* ---- Casts ---- */

/* Values a quarter, a half and three quarters past 2 and past the next code tell the modes apart.
 */
static const char *find_rounding(lp_prober *prober, const char *source) {
  static const double fractions[] = {0.25, 0.5, 0.75, 1.25, 1.5, -0.25, -0.75};
  enum { COUNT = sizeof fractions / sizeof *fractions };
  double inputs[COUNT], results[COUNT], step = ldexp(2, -prober->format->fraction_bits);
  char list[256] = "";
  for (int i = 0; i < COUNT; i++) {
    inputs[i] = copysign(2, fractions[i]) + fractions[i] * step;
    snprintf(list + strlen(list), sizeof list - strlen(list), "%a, ", inputs[i]);
  }
  if (!lp_probe_read(prober, results, COUNT, "lp.tensor('%s', { %s }):cast(F)", source, list))
    return NULL;
  for (int mode = 0; lp_round_mode_names[mode]; mode++) {
    int agreeing = 0;
    for (int i = 0; i < COUNT; i++) {
      uint64_t code;
      lp_format_round_double(prober->format, inputs[i], (lp_rounding){.mode = mode}, &code);
      agreeing += lp_format_to_double(prober->format, code) == results[i];
    }
    if (agreeing == COUNT)
      return lp_round_mode_names[mode];
  }
  return "in no known mode";
}

/* Casts have no departure but flushing, so what is not as defined is a fault. */
static bool probe_cast(lp_prober *prober) {
  const lp_format *format = prober->format;
  const char *source = format->bits < 32 ? "f32" : "f64";
  const char *rounding = format->bits < 64 ? find_rounding(prober, source) : NULL;
  if (!rounding)
    return false;
  bool is_right = strcmp(rounding, lp_round_mode_names[LP_NEAREST_EVEN]) == 0;
  lp_probe_note(prober, "from %s it rounds %s%s", source, rounding,
                is_right ? "" : ", which is a fault");

  double result, right = lp_format_to_double(format, lp_format_overflow(format, false));
  if (lp_probe_read(prober, &result, 1,
                    "lp.tensor('%s', { math.min(4 * f.max, lp.formats.%s.max) }):cast(F)", source,
                    source))
    lp_probe_note(prober, "overflow gives %g%s", result,
                  result == right || (isnan(result) && isnan(right)) ? "" : ", which is a fault");
  return true;
}

/* ---- The profile ---- */

/* Formats with the same departure share one entry. */
static void add_departure(json_t *departures, const lp_prober *prober) {
  if (json_object_size(prober->departure) == 0)
    return;
  json_object_set_new(prober->departure, "operators", json_pack("[s]", prober->family));
  size_t i;
  json_t *entry;
  json_array_foreach(departures, i, entry) {
    json_object_set(prober->departure, "formats", json_object_get(entry, "formats"));
    if (json_equal(entry, prober->departure)) {
      json_array_append_new(json_object_get(entry, "formats"), json_string(prober->format->name));
      return;
    }
  }
  json_object_set_new(prober->departure, "formats", json_pack("[s]", prober->format->name));
  json_array_append(departures, prober->departure);
}

/* Returns whether the back end runs the family on the format. */
static bool probe_family(lp_prober *prober) {
  bool is_cast = strcmp(prober->family, "cast") == 0,
       is_pointwise = strcmp(prober->family, "elementwise") == 0;
  bool runs = is_cast ? probe_cast(prober) : !is_pointwise && lp_probe_accumulator(prober);
  for (size_t i = 0; i < sizeof symptoms / sizeof *symptoms && (runs || is_cast || is_pointwise);
       i++)
    if (strcmp(symptoms[i].family, prober->family) == 0)
      runs |= look_for(prober, &symptoms[i]);
  if (prober->has_fault)
    lp_probe_note(prober, "fails in a way that no departure covers");
  return runs;
}

json_t *lp_probe(lp_lab *lab, FILE *out) {
  static const char *const families[] = {"cast", "elementwise", "reduction", "product", NULL};
  json_t *departures = json_array();
  bool is_broken = false, has_measured = false;
  for (const char *const *family = families; *family && !is_broken; family++)
    for (const lp_format *format = lp_formats; format->name[0] && !is_broken; format++) {
      if (!lp_format_is_float(format) || !format->has_sign)
        continue;
      lp_prober prober = {lab, *family, format, json_object(), .findings = NULL};
      bool runs = probe_family(&prober);
      if (runs)
        fprintf(out, "%-12s %-12s %s\n", *family, format->name,
                prober.findings ? prober.findings : "no departure");
      has_measured |= runs;
      is_broken = prober.is_broken;
      add_departure(departures, &prober);
      json_decref(prober.departure);
      free(prober.findings);
    }
  if (!is_broken && (has_measured || lp_fail("%s runs none of the probes", lab->target.label)))
    return json_pack("{s:i, s:o}", "format", 1, "departures", departures);
  json_decref(departures);
  return NULL;
}
