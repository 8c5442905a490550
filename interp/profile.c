/* Reads profiles, and finds the departures that apply to a node. */
#include "profile.h"

#include "format_names.h"
#include "vector.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PROFILE_FORMAT = 1, MIN_ACCUMULATOR_BITS = 3, MAX_ALLOWANCE = 1 << 20 };

static const struct {
  const char *key;
  lp_departure departure;
} switches[] = {
    {"flush_subnormals", LP_FLUSH_SUBNORMALS}, {"tf32_operands", LP_TF32_OPERANDS},
    {"narrow_steps", LP_NARROW_STEPS},         {"reciprocal_division", LP_RECIPROCAL_DIVISION},
    {"contraction", LP_CONTRACTION},           {"excess_precision", LP_EXCESS_PRECISION},
    {"nondeterministic", LP_NONDETERMINISTIC},
};

typedef struct entry {
  const json_t *operators, *formats; /* lists of names; NULL for all */
  const json_t *gradients;           /* true for those alone, false for all else, NULL for both */
  const lp_format *accumulator;
  int accumulator_bits, allowance;
  unsigned departures;
} entry;

struct lp_profile {
  json_t *departures;
  size_t count;
  entry entries[];
};

static bool is_operator_or_family(const char *name) {
  for (const lp_operator *const *op = lp_operators; *op; op++)
    if (strcmp(name, (*op)->name) == 0 || strcmp(name, (*op)->family) == 0)
      return true;
  return false;
}

static bool is_format(const char *name) { return lp_format_find(name) != NULL; }

static bool is_list_of(const json_t *list, bool (*is_known)(const char *)) {
  size_t i;
  const json_t *name;
  json_array_foreach(list, i, name) {
    if (!json_is_string(name) || !is_known(json_string_value(name)))
      return false;
  }
  return json_array_size(list) > 0;
}

/* Returns what is wrong with one key of an entry, or NULL. */
static const char *read_key(entry *into, const char *key, const json_t *value) {
  const char *text = json_is_string(value) ? json_string_value(value) : "";
  if (strcmp(key, "operators") == 0) {
    into->operators = value;
    return is_list_of(value, is_operator_or_family) ? NULL : "must list operators or families";
  }
  if (strcmp(key, "formats") == 0) {
    into->formats = value;
    return is_list_of(value, is_format) ? NULL : "must list formats, such as \"bf16\"";
  }
  if (strcmp(key, "gradients") == 0) {
    into->gradients = value;
    return json_is_boolean(value) ? NULL : "must be true or false";
  }
  if (strcmp(key, "accumulator") == 0) {
    into->accumulator = lp_format_find(text);
    bool fits = into->accumulator && lp_format_has_infinity(into->accumulator);
    return fits ? NULL : "must name a float format that has infinities";
  }
  if (strcmp(key, "accumulator_bits") == 0) {
    json_int_t bits = json_integer_value(value);
    into->accumulator_bits = (int)bits;
    return bits >= MIN_ACCUMULATOR_BITS && bits <= 53 ? NULL : "must be an integer from 3 to 53";
  }
  if (strcmp(key, "allowance_ulps") == 0) {
    json_int_t ulps = json_integer_value(value);
    into->allowance = (int)ulps;
    return ulps >= LP_STRICT_ALLOWANCE && ulps <= MAX_ALLOWANCE
               ? NULL
               : "must be an integer from 4 to 1048576";
  }
  if (strcmp(key, "accumulator_rounding") == 0) {
    bool any = strcmp(text, "any") == 0;
    into->departures |= any ? LP_ANY_ROUNDING : 0;
    return any || strcmp(text, "nearest") == 0 ? NULL : "must be \"nearest\" or \"any\"";
  }
  for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
    if (strcmp(key, switches[i].key) == 0) {
      into->departures |= json_is_true(value) ? switches[i].departure : 0;
      return json_is_boolean(value) ? NULL : "must be true or false";
    }
  return "is not a known key";
}

/* For the first framework's name of a format in a value or a list. */
static void add_format_advice(const json_t *value, char *message, size_t message_size) {
  size_t length = strlen(message);
  for (size_t i = 0; !message[length] && (i == 0 || i < json_array_size(value)); i++) {
    const char *name = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
    lp_text advice = lp_format_advice(name ? name : "");
    if (advice.text[0])
      snprintf(message + length, message_size - length, "; as for \"%s\", %s", name, advice.text);
  }
}

static bool read_entries(lp_profile *profile, char *message, size_t message_size) {
  for (size_t i = 0; i < profile->count; i++) {
    json_t *object = json_array_get(profile->departures, i);
    if (!json_is_object(object)) {
      snprintf(message, message_size, "departure %zu must be an object", i + 1);
      return false;
    }
    const char *key;
    const json_t *value;
    json_object_foreach(object, key, value) {
      const char *fault = read_key(&profile->entries[i], key, value);
      if (fault) {
        snprintf(message, message_size, "departure %zu: \"%s\" %s", i + 1, key, fault);
        add_format_advice(value, message, message_size);
        return false;
      }
    }
  }
  return true;
}

lp_profile *lp_profile_of_departures(json_t *departures, char *message, size_t message_size) {
  lp_profile *profile = calloc(1, sizeof *profile + json_array_size(departures) * sizeof(entry));
  profile->departures = json_incref(departures);
  profile->count = json_array_size(departures);
  if (read_entries(profile, message, message_size))
    return profile;
  lp_profile_free(profile);
  return NULL;
}

lp_profile *lp_profile_from_json(json_t *root, char *message, size_t message_size) {
  json_int_t format = json_integer_value(json_object_get(root, "format"));
  json_t *departures = NULL;
  if (format > PROFILE_FORMAT)
    snprintf(message, message_size, "format %lld is from a newer lprun", format);
  else if (json_unpack(root, "{s:I, s:o !}", "format", &format, "departures", &departures) ||
           format != PROFILE_FORMAT || !json_is_array(departures))
    snprintf(message, message_size, "a profile is {\"format\": 1, \"departures\": [...]}");
  else
    return lp_profile_of_departures(departures, message, message_size);
  return NULL;
}

lp_profile *lp_profile_parse(const char *text, char *message, size_t message_size) {
  json_error_t error;
  json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
  if (!root)
    snprintf(message, message_size, "line %d: %s", error.line, error.text);
  lp_profile *profile = root ? lp_profile_from_json(root, message, message_size) : NULL;
  json_decref(root);
  return profile;
}

void lp_profile_free(lp_profile *profile) {
  if (profile)
    json_decref(profile->departures);
  free(profile);
}

json_t *lp_profile_departures(const lp_profile *profile) {
  return profile ? profile->departures : NULL;
}

lp_arithmetic lp_arithmetic_of(const lp_format *format) {
  int normal = lp_format_normal_exponent(format);
  return (lp_arithmetic){.precision = lp_format_precision(format),
                         .least_step = normal - format->fraction_bits,
                         .least_normal = normal,
                         .largest = lp_format_largest(format),
                         .allowance = LP_STRICT_ALLOWANCE};
}

static bool selects(const json_t *names, const char *wanted) {
  size_t i;
  const json_t *name;
  json_array_foreach(names, i, name) {
    if (strcmp(json_string_value(name), wanted) == 0)
      return true;
  }
  return !names;
}

/* A departure permits and never requires, so each limit becomes the looser of the two. */
void lp_arithmetic_narrow(lp_arithmetic *arithmetic, const lp_format *format) {
  lp_arithmetic other = lp_arithmetic_of(format);
  arithmetic->precision = (int)lp_min(arithmetic->precision, other.precision);
  arithmetic->least_step = (int)lp_max(arithmetic->least_step, other.least_step);
  arithmetic->least_normal = (int)lp_max(arithmetic->least_normal, other.least_normal);
  arithmetic->largest = fmin(arithmetic->largest, other.largest);
}

void lp_profile_apply(const lp_profile *profile, const lp_operator *op, bool is_gradient,
                      const lp_format *format, lp_arithmetic *arithmetic) {
  for (size_t i = 0; profile && i < profile->count; i++) {
    const entry *declared = &profile->entries[i];
    if (!selects(declared->formats, format->name) ||
        (declared->gradients && json_is_true(declared->gradients) != is_gradient) ||
        !(selects(declared->operators, op->name) || selects(declared->operators, op->family)))
      continue;
    arithmetic->departures |= declared->departures;
    arithmetic->allowance = (int)lp_max(arithmetic->allowance, declared->allowance);
    if (declared->accumulator)
      lp_arithmetic_narrow(arithmetic, declared->accumulator);
    if (declared->accumulator_bits)
      arithmetic->precision = (int)lp_min(arithmetic->precision, declared->accumulator_bits);
    /* Fewer bits in the same exponent range leave a coarser step among the subnormals. */
    arithmetic->least_step =
        (int)lp_max(arithmetic->least_step, arithmetic->least_normal + 1 - arithmetic->precision);
  }
}

const char *lp_profile_find_excess(const lp_profile *profile, const lp_profile *floor,
                                   const lp_operator *op, bool is_gradient,
                                   const lp_format *format) {
  lp_arithmetic declared = lp_arithmetic_of(lp_format_equal(format, lp_f64) ? lp_f64 : lp_f32);
  lp_arithmetic permitted = declared;
  lp_profile_apply(profile, op, is_gradient, format, &declared);
  lp_profile_apply(floor, op, is_gradient, format, &permitted);
  unsigned excess = declared.departures & ~permitted.departures;
  for (size_t i = 0; i < sizeof switches / sizeof *switches; i++)
    if (excess & switches[i].departure)
      return switches[i].key;
  bool is_narrower =
      declared.precision < permitted.precision || declared.least_normal > permitted.least_normal ||
      declared.least_step > permitted.least_step || declared.largest < permitted.largest;
  return excess                                     ? "accumulator_rounding"
         : is_narrower                              ? "accumulator"
         : declared.allowance > permitted.allowance ? "allowance_ulps"
                                                    : NULL;
}
