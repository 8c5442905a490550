/* Reads a suite's file, digests its cases, and holds profiles against its floor. */
#include "suite.h"

#include "reading.h"

#include <dirent.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { SUITE_FORMAT = 1, MAX_IDS = 1000000, MAX_ID_BYTES = 256 << 20, MAX_LINE = 4096 };

/* ---- The file ---- */

/* Sets the name and the path. */
static bool find_file(lp_suite *suite, const char *root, const char *wanted) {
  char *folder = lp_print("%s/suites", root), *known = strdup("");
  struct dirent **entries = NULL;
  int count = scandir(folder, &entries, NULL, versionsort);
  for (int i = 0; i < count; i++) {
    char *name = entries[i]->d_name, *version = strchr(name, '@');
    size_t digits = version ? strspn(version + 1, "0123456789") : 0;
    if (digits && strcmp(version + 1 + digits, ".txt") == 0) {
      version[1 + digits] = '\0';
      char *longer = lp_print("%s %s", known, name);
      free(known);
      known = longer;
      if (strcmp(name, wanted) == 0 ||
          (strncmp(name, wanted, version - name) == 0 && !wanted[version - name])) {
        free(suite->name);
        suite->name = strdup(name);
      }
    }
    free(entries[i]);
  }
  if (suite->name)
    suite->path = lp_print("%s/%s.txt", folder, suite->name);
  else
    lp_fail("there is no suite %s; %s has%s", wanted, folder, *known ? known : " none");
  free(entries);
  free(known);
  free(folder);
  return suite->name;
}

/* Adds the ID for each choice from each {a,b} of `rest`. Returns what is wrong, or NULL. */
static const char *expand(lp_suite *suite, char *id, char *end, const char *rest) {
  size_t plain = strcspn(rest, "{}");
  end = mempcpy(end, rest, plain);
  *end = '\0';
  rest += plain;
  if (!*rest) {
    if (shgeti(suite->ids, id) >= 0)
      return "it names a case that is already listed";
    shput(suite->ids, id, false);
    suite->id_bytes += end - id;
    return shlen(suite->ids) > MAX_IDS || suite->id_bytes > MAX_ID_BYTES
               ? "the suite passes the limit of 1,000,000 cases, or of 256 MiB for their IDs"
               : NULL;
  }
  const char *close = rest + 1 + strcspn(rest + 1, "{}"), *fault = NULL;
  if (*rest != '{' || *close != '}')
    return "its braces do not pair";
  for (size_t length; !fault && rest++ < close; rest += length) {
    length = strcspn(rest, ",}");
    fault = expand(suite, id, mempcpy(end, rest, length), close + 1);
  }
  return fault;
}

static const char *value_of(const char *line, const char *key) {
  size_t length = strlen(key);
  return strncmp(line, key, length) == 0 && line[length] == ' '
             ? line + length + strspn(line + length, " ")
             : NULL;
}

static const char *read_line(lp_suite *suite, const char *line, json_t *departures) {
  char id[MAX_LINE];
  if (value_of(line, "may-declare")) {
    json_t *departure = json_loads(value_of(line, "may-declare"), JSON_REJECT_DUPLICATES, NULL);
    return json_array_append_new(departures, departure) ? "may-declare takes a JSON object" : NULL;
  }
  if (value_of(line, "digest") && !suite->pinned) {
    suite->pinned = strdup(value_of(line, "digest"));
    return NULL;
  }
  if (strchr(line, ' ') || !strchr(line, ':'))
    return "expected a case's ID, may-declare, or one digest";
  return strlen(line) < sizeof id ? expand(suite, id, id, line) : "it passes 4,095 characters";
}

static bool read_floor(lp_suite *suite, json_t *departures) {
  char message[256];
  suite->floor = lp_profile_of_departures(departures, message, sizeof message);
  return suite->floor || lp_fail("%s: among its may-declare lines, %s", suite->path, message);
}

static bool read_lines(lp_suite *suite, char *text) {
  int line_number = 0;
  if (!lp_read_format_line(&text, &line_number, suite->path, "a suite", SUITE_FORMAT))
    return false;
  json_t *departures = json_array();
  const char *fault = NULL;
  sh_new_arena(suite->ids);
  for (const char *line; !fault && (line = lp_next_line(&text, &line_number));)
    fault = read_line(suite, line, departures);
  bool ok =
      fault ? lp_fail("%s:%d: %s", suite->path, line_number, fault) : read_floor(suite, departures);
  json_decref(departures);
  return ok;
}

bool lp_suite_read(lp_suite *suite, const char *root, const char *name) {
  bool is_found = find_file(suite, root, name) && lp_check_file(suite->path);
  char *text = is_found ? lp_read_text(suite->path) : NULL;
  bool ok = text && read_lines(suite, text);
  free(text);
  return ok;
}

void lp_suite_free(lp_suite *suite) {
  free(suite->name);
  free(suite->path);
  free(suite->pinned);
  shfree(suite->ids);
  lp_profile_free(suite->floor);
}

/* ---- The digest ---- */

bool lp_suite_seal(lp_suite *suite, const lp_case *cases) {
  LP_EACH(described, cases) { shput(suite->ids, described->id, true); }
  if (arrlen(cases) != shlen(suite->ids))
    return true;
  char *floor = json_dumps(lp_profile_departures(suite->floor), JSON_COMPACT | JSON_SORT_KEYS);
  char *whole = lp_print("%s %s %s", suite->name, lp_cases_digest(cases).text, floor);
  suite->digest = lp_digest_text(whole);
  free(whole);
  free(floor);
  if (!suite->pinned)
    lp_note("%s is not yet pinned; add this line to it:\ndigest %s", suite->path,
            suite->digest.text);
  return !suite->pinned || strcmp(suite->pinned, suite->digest.text) == 0 ||
         lp_fail("%s is not what %s pins: its cases or its floor have changed, and their digest is "
                 "now %s. A suite never changes; make a new version.",
                 suite->name, suite->path, suite->digest.text);
}

/* ---- The floor ---- */

static char *find_excess(const lp_suite *suite, const lp_case *described, const lp_node *node,
                         const lp_profile *profile) {
  const lp_operator *op = lp_operator_find(node->op);
  int tensors[2 * LP_MAX_OPERANDS + 1], count = lp_node_reads(node, tensors);
  memcpy(tensors + count, node->results, node->result_count * sizeof *tensors);
  for (int i = 0; i < count + node->result_count; i++) {
    const lp_format *format = &described->tensors[tensors[i]].format;
    const char *key = lp_profile_find_excess(profile, suite->floor, op, node->gradients, format);
    if (key)
      return lp_print("the profile's %s, for %s%s on %s, is looser than %s allows", key, op->name,
                      node->gradients ? "'s gradient" : "", format->name, suite->name);
  }
  return NULL;
}

char *lp_suite_find_excess(const lp_suite *suite, const lp_case *cases, const lp_profile *profile) {
  char *excess = NULL;
  LP_EACH(described, cases) {
    for (ptrdiff_t i = 0; profile && !excess && i < arrlen(described->nodes); i++)
      excess = find_excess(suite, described, &described->nodes[i], profile);
  }
  return excess;
}
