/* Reads a list of known failures, and holds outcomes against it. */
#include "known.h"

#include "reading.h"
#include "spelling.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_LINES = 20 };
static const char BLANKS[] = " \t";

/* ---- Reading ---- */

typedef struct reader {
  lp_known *known;
  int line;
  int heading_line; /* where the last group began, while it has no pattern */
} reader;

static bool refuse_unknown(const reader *from, const char *what, const char *name,
                           const char *const *names, const char *hint) {
  const char *nearest = lp_nearest_name(name, names);
  return lp_fail("%s:%d: unknown %s \"%s\"; %s%s%s", from->known->path, from->line, what, name,
                 nearest ? "did you mean " : hint, nearest ? nearest : "", nearest ? "?" : "");
}

static bool is_kind(const char *name) {
  for (const char *const *kind = lp_failure_kinds; *kind; kind++)
    if (strcmp(*kind, name) == 0)
      return true;
  return false;
}

static bool read_heading(reader *from, const char *key, const char *value) {
  static const char *const keys[] = {"backend", "kind", "reason", NULL};
  lp_known *known = from->known;
  if (!from->heading_line) {
    arrput(known->groups, (lp_known_group){0});
    from->heading_line = from->line;
  }
  lp_known_group *group = &arrlast(known->groups);
  char **fields[] = {&group->backend, &group->kind, &group->reason};
  int field = 0;
  while (keys[field] && strcmp(keys[field], key) != 0)
    field++;
  if (!keys[field])
    return refuse_unknown(from, "key", key, keys, "the keys are backend, kind and reason");
  if (*fields[field])
    return lp_fail("%s:%d: a second %s, but the group at line %d has no pattern yet", known->path,
                   from->line, key, from->heading_line);
  if (!*value)
    return lp_fail("%s:%d: the %s is empty", known->path, from->line, key);
  *fields[field] = strdup(value);
  return fields[field] != &group->kind || is_kind(value) ||
         refuse_unknown(from, "kind of failure", value, lp_failure_kinds,
                        "give it as a failure prints it, such as wrong value or crash");
}

static bool read_pattern(reader *from, const char *pattern) {
  lp_known *known = from->known;
  const lp_known_group *group = known->groups ? &arrlast(known->groups) : &(lp_known_group){0};
  const char *lacking = !group->backend  ? "backend"
                        : !group->kind   ? "kind"
                        : !group->reason ? "reason"
                                         : NULL;
  if (lacking)
    return lp_fail("%s:%d: the pattern %s needs a line \"%s: ...\" above it", known->path,
                   from->line, pattern, lacking);
  if (!strpbrk(pattern, ":=*?["))
    return lp_fail("%s:%d: %s can match no case: a pattern is a glob over whole IDs, or AXIS=VALUE",
                   known->path, from->line, pattern);
  size_t literal_length = strpbrk(pattern, ":*?[") ? strcspn(pattern, "*?[\\") : 0;
  int index = (int)arrlen(known->entries);
  arrput(known->entries, ((lp_known_entry){strdup(pattern), literal_length,
                                           (int)arrlen(known->groups) - 1, .line = from->line}));
  if (pattern[literal_length]) {
    arrput(known->globs, index);
  } else {
    int *named = shget(known->by_id, pattern);
    arrput(named, index);
    shput(known->by_id, known->entries[named[0]].pattern, named);
  }
  from->heading_line = 0;
  return true;
}

/* No ID has a blank in it or ends with a colon, which tells headings from patterns. */
static bool read_line(reader *from, char *line) {
  size_t length = strcspn(line, BLANKS);
  const char *rest = line + length + strspn(line + length, BLANKS);
  bool is_heading = length > 0 && line[length - 1] == ':';
  if (!is_heading && *rest && *rest != '#')
    return lp_fail("%s:%d: \"%s\" is neither KEY: VALUE nor a pattern, which has no spaces",
                   from->known->path, from->line, line);
  line[length - is_heading] = '\0';
  return is_heading ? read_heading(from, line, rest) : read_pattern(from, line);
}

static bool read_lines(reader *from, char *text) {
  const char *path = from->known->path;
  bool ok =
      lp_read_format_line(&text, &from->line, path, "a list of known failures", LP_KNOWN_FORMAT);
  for (const char *line; ok && (line = lp_next_line(&text, &from->line));) {
    char *clean = lp_clean_text(line, SIZE_MAX);
    ok = read_line(from, clean);
    free(clean);
  }
  return ok && (!from->heading_line ||
                lp_fail("%s:%d: this group has no pattern", path, from->heading_line));
}

bool lp_known_read(lp_known *known, const char *path) {
  *known = (lp_known){path, .text = lp_read_text(path)};
  if (!known->text)
    return false;
  char *copy = strdup(known->text);
  bool ok = read_lines(&(reader){.known = known}, copy);
  free(copy);
  return ok;
}

void lp_known_free(lp_known *known) {
  LP_EACH(group, known->groups) {
    free(group->backend);
    free(group->kind);
    free(group->reason);
  }
  LP_EACH(entry, known->entries) { free(entry->pattern); }
  for (ptrdiff_t i = 0; i < shlen(known->by_id); i++)
    arrfree(known->by_id[i].value);
  shfree(known->by_id);
  arrfree(known->globs);
  arrfree(known->groups);
  arrfree(known->entries);
  free(known->text);
}

/* ---- Matching ---- */

/* Beside a back end of the same name, one is labelled by its spec; alone, it must still match. */
static bool is_about(const lp_known_group *group, const lp_target *target) {
  return strcmp(group->backend, target->label) == 0 || strcmp(group->backend, target->spec) == 0 ||
         fnmatch(group->backend, target->label, 0) == 0;
}

static bool covers(const lp_known *known, const lp_known_entry *entry, const lp_target *target,
                   const lp_case *described) {
  return strncmp(entry->pattern, described->id, entry->literal_length) == 0 &&
         lp_pattern_matches(entry->pattern, described->id, described->axes) &&
         is_about(&known->groups[entry->group], target);
}

/* The indices of the entries that cover a case, in an stb_ds array. */
static int *list_covering(const lp_known *known, const lp_target *target,
                          const lp_case *described) {
  struct lp_known_case *by_id = known->by_id;
  int *candidates[] = {by_id ? shget(by_id, described->id) : NULL, known->globs}, *covering = NULL;
  for (int i = 0; i < 2; i++)
    LP_EACH(index, candidates[i]) {
      if (covers(known, &known->entries[*index], target, described))
        arrput(covering, *index);
    }
  return covering;
}

const lp_known_entry *lp_known_find(const lp_known *known, const lp_target *target,
                                    const lp_case *described, const char *kind) {
  const lp_known_entry *first = NULL;
  int *covering = list_covering(known, target, described);
  LP_EACH(index, covering) {
    const lp_known_entry *entry = &known->entries[*index];
    if ((!first || entry < first) && strcmp(known->groups[entry->group].kind, kind) == 0)
      first = entry;
  }
  arrfree(covering);
  return first;
}

void lp_known_apply(lp_known *known, const lp_target *target, const lp_case *described,
                    lp_outcome *outcome) {
  if (outcome->verdict == LP_SKIPPED)
    return;
  int *covering = list_covering(known, target, described);
  LP_EACH(index, covering) {
    lp_known_entry *entry = &known->entries[*index];
    ++*(outcome->verdict == LP_PASSED ? &entry->passed : &entry->failed);
  }
  arrfree(covering);
  lp_known_group *first_group = NULL;
  lp_outcome *failure, *unknown = NULL;
  for (int i = 0; (failure = lp_outcome_failure(outcome, i)); i++) {
    const lp_known_entry *entry = lp_known_find(known, target, described, failure->kind);
    lp_known_group *group = entry ? &known->groups[entry->group] : NULL;
    failure->known = group ? group->reason : NULL;
    first_group = i == 0 ? group : first_group;
    unknown = unknown || group ? unknown : failure;
  }
  if (unknown && first_group)
    lp_outcome_promote(outcome, unknown);
  else if (first_group)
    first_group->excused++;
}

/* ---- Reporting ---- */

static void list_groups(const lp_known *known, FILE *out) {
  size_t count = 0;
  LP_EACH(group, known->groups) {
    if (group->excused && count++ < SHOWN_LINES)
      fprintf(out, "%zu known on %s: %s: %s\n", group->excused, group->backend, group->kind,
              group->reason);
  }
  if (count > SHOWN_LINES)
    fprintf(out, "and more known for %zu other reasons, which --json lists\n", count - SHOWN_LINES);
}

/* Entries that can go come before those that are only too wide. */
static size_t list_passing(const lp_known *known, FILE *out) {
  size_t count = 0;
  for (int in_part = 0; in_part < 2; in_part++)
    LP_EACH(entry, known->entries) {
      if (entry->passed && (entry->failed > 0) == in_part && count++ < SHOWN_LINES)
        fprintf(out, "%s:%d: %s now passes on %s, in %zu of the %zu cases that ran\n", known->path,
                entry->line, entry->pattern, known->groups[entry->group].backend, entry->passed,
                entry->passed + entry->failed);
    }
  if (count > SHOWN_LINES)
    fprintf(out, "and %zu more entries now pass, which --json lists\n", count - SHOWN_LINES);
  return count;
}

void lp_known_summarise(const lp_known *known, const lp_contest *contest, FILE *out) {
  size_t counts[2] = {0}; /* new, known */
  LP_EACH(entrant, contest->entrants) {
    size_t before = counts[0];
    for (ptrdiff_t i = 0; i < arrlen(contest->corpus.cases); i++)
      counts[entrant->outcomes[i].known != NULL] += entrant->outcomes[i].verdict == LP_FAILED_CASE;
    bool is_named = false;
    LP_EACH(group, known->groups) { is_named |= is_about(group, &entrant->target); }
    if (known->groups && !is_named && counts[0] > before)
      lp_note("%s has no entry for a back end labelled %s", known->path, entrant->target.label);
  }
  LP_EACH(entry, known->entries) {
    lp_text advice =
        entry->passed + entry->failed ? (lp_text){""} : lp_pattern_advice(entry->pattern);
    if (advice.text[0])
      lp_note("%s:%d: %s covers no case that ran%s", known->path, entry->line, entry->pattern,
              advice.text);
  }
  list_groups(known, out);
  size_t passing = list_passing(known, out);
  fprintf(out, "failures: %zu known, %zu new", counts[1], counts[0]);
  if (passing)
    fprintf(out, "; %zu %s begun to pass", passing, passing == 1 ? "entry has" : "entries have");
  fputc('\n', out);
}

json_t *lp_known_list_passing(const lp_known *known) {
  json_t *list = json_array();
  LP_EACH(entry, known->entries) {
    const lp_known_group *group = &known->groups[entry->group];
    if (entry->passed)
      json_array_append_new(list, json_pack("{s:i, s:s, s:s, s:s, s:s, s:I, s:I}", "line",
                                            entry->line, "pattern", entry->pattern, "backend",
                                            group->backend, "kind", group->kind, "reason",
                                            group->reason, "passed", (json_int_t)entry->passed,
                                            "failed", (json_int_t)entry->failed));
  }
  return list;
}
