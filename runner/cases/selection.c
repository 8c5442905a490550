/* Tiers, patterns and lists of IDs. */
#include "selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool lp_selection_open(lp_selection *selection) {
  if (!selection->list_path)
    return true;
  char *text = lp_read_text(selection->list_path);
  if (!text)
    return false;
  sh_new_strdup(selection->listed);
  int line_number = 0;
  for (char *rest = text, *id; (id = lp_next_line(&rest, &line_number));)
    shput(selection->listed, id, false);
  free(text);
  return true;
}

static bool has_axis(const char *axes, const char *wanted, size_t length) {
  for (const char *axis = strchr(axes, ','); axis; axis = strchr(axis, ',')) {
    axis++;
    if (strncmp(axis, wanted, length) == 0 && (axis[length] == ',' || axis[length] == '\0'))
      return true;
  }
  return false;
}

bool lp_pattern_matches(const char *pattern, const char *id, const char *axes) {
  if (!strchr(pattern, '=') || strpbrk(pattern, ":*?["))
    return fnmatch(pattern, id, 0) == 0;
  for (const char *wanted = pattern;; wanted++) {
    size_t length = strcspn(wanted, ",");
    if (!has_axis(axes, wanted, length))
      return false;
    wanted += length;
    if (!*wanted)
      return true;
  }
}

static bool matches_any(const char **patterns, const char *id, const char *axes) {
  LP_EACH(pattern, patterns) {
    if (lp_pattern_matches(*pattern, id, axes))
      return true;
  }
  return false;
}

bool lp_selection_wants(lp_selection *selection, const char *id, const char *axes, lp_tier tier) {
  if (selection->exported && shgeti(selection->exported, id) < 0)
    return false;
  if (selection->list_path) {
    struct lp_listed_id *entry = shgetp_null(selection->listed, id);
    if (!entry)
      return false;
    entry->value = true;
  }
  if (selection->suite.name && shgeti(selection->suite.ids, id) < 0)
    return false;
  return tier <= selection->tier && !matches_any(selection->excludes, id, axes) &&
         (!selection->filters || matches_any(selection->filters, id, axes));
}

bool lp_selection_check_complete(const lp_selection *selection) {
  for (ptrdiff_t i = 0; i < shlen(selection->listed); i++)
    if (!selection->listed[i].value)
      return lp_fail("%s: there is no case %s", selection->list_path, selection->listed[i].key);
  return true;
}

bool lp_selection_is_filtered(const lp_selection *selection) {
  return selection->filters || selection->excludes || selection->list_path ||
         selection->was_export_filtered || selection->suite.name;
}

void lp_selection_free(lp_selection *selection) {
  lp_suite_free(&selection->suite);
  shfree(selection->exported);
  arrfree(selection->filters);
  arrfree(selection->excludes);
  shfree(selection->listed);
}
