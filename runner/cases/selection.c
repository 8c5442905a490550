/* Tiers, patterns and lists of IDs. */
#include "selection.h"

#include "format_names.h"
#include "reading.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

lp_text lp_pattern_advice(const char *pattern) {
  lp_text text = {""};
  /* Of AXIS=VALUE or an ID, only the values count. */
  bool has_axes = strchr(pattern, '=');
  for (const char *word = pattern; *word && !text.text[0];) {
    int length = (int)strcspn(word, "*?[]=,:/");
    char *name = strndup(word, length);
    lp_text advice = lp_format_advice(name);
    if (advice.text[0] && (!has_axes || (word > pattern && word[-1] == '=')))
      snprintf(text.text, sizeof text.text, "; as for \"%.40s\", %.200s", name, advice.text);
    free(name);
    word += length + (word[length] != '\0');
  }
  return text;
}

static void add_suspects(lp_selection *selection, const char **patterns) {
  LP_EACH(pattern, patterns) {
    if (lp_pattern_advice(*pattern).text[0])
      arrput(selection->suspects, ((struct lp_suspect){*pattern, false}));
  }
}

bool lp_selection_open(lp_selection *selection) {
  add_suspects(selection, selection->filters);
  add_suspects(selection, selection->excludes);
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
  LP_EACH(suspect, selection->suspects) {
    suspect->has_matched |= lp_pattern_matches(suspect->pattern, id, axes);
  }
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
  LP_EACH(suspect, selection->suspects) {
    if (!suspect->has_matched)
      lp_note("%s matches no case%s", suspect->pattern, lp_pattern_advice(suspect->pattern).text);
  }
  for (ptrdiff_t i = 0; i < shlen(selection->listed); i++) {
    const char *id = selection->listed[i].key;
    if (!selection->listed[i].value)
      return lp_fail("%s: there is no case %s%s", selection->list_path, id,
                     lp_pattern_advice(id).text);
  }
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
  arrfree(selection->suspects);
  shfree(selection->listed);
}
