/* lprun --complete WORD...: what the last word may become, for the scripts in shells/. */
#include "complete.h"

#include "grammar.h"
#include "installation.h"

#include <stdlib.h>
#include <string.h>

static void offer(const char *typed, const char *start, const char *name, const char *help) {
  char *word = lp_print("%s%s", start, name);
  if (lp_begins_with(word, typed))
    printf("%s\t%s\n", word, help);
  free(word);
}

static void offer_all(const char *typed, const char *start, const char *const *names) {
  for (; *names; names++)
    offer(typed, start, *names, "");
}

static void offer_suites(const char *typed, const char *start) {
  char **names = NULL;
  lp_add_installed_names(&names, LP_INSTALLED_CORPUS "/suites/*.txt");
  LP_EACH(name, names) { offer(typed, start, *name, ""); }
  lp_free_strings(names);
}

/* `path` is what follows the @. */
static void offer_bundled(const char *typed, const char *start, const char *path) {
  char **endings = NULL, *pattern = lp_print(LP_INSTALLED_DATA "%s*", path);
  if (lp_begins_with(path, "corpus/"))
    lp_add_installed_names(&endings, pattern);
  else
    offer(typed, start, "@corpus/", "lprun's own cases");
  LP_EACH(ending, endings) { offer(typed, typed, *ending, ""); }
  lp_free_strings(endings);
  free(pattern);
}

/* `start` is the part of `typed` before the value. Returns whether a file would do. */
static bool offer_values(const char *typed, const char *start, const struct argp_option *option) {
  const char *value = typed + strlen(start);
  if (strcmp(option->name, "tier") == 0) {
    offer_all(typed, start, lp_tier_names);
  } else if (strcmp(option->name, "suite") == 0) {
    offer_suites(typed, start);
  } else if (strcmp(option->name, "profile") == 0) {
    offer(typed, start, "strict", "");
  } else if (strcmp(option->name, "backend") == 0) {
    char **names = lp_target_list_names();
    offer_all(typed, start, (const char *const *)names);
    lp_free_strings(names);
  } else if (strcmp(option->name, "corpus") == 0 && *value == '@') {
    offer_bundled(typed, start, value + 1);
    return false;
  }
  return strstr(option->arg, "FILE") || strstr(option->arg, "FOLDER");
}

/* The option with a value that a word names, as --NAME, --NAME=VALUE or -LETTER, or NULL. */
static const struct argp_option *find_option(const char *word) {
  size_t length = strcspn(word, "=");
  LP_EACH_OPTION(entry) {
    if (entry->flags & OPTION_ALIAS && word[0] == '-' && word[1] == entry->key && !word[2])
      return entry - 1;
    if (entry->name && entry->arg && length == 2 + strlen(entry->name) &&
        lp_begins_with(word, "--") && lp_begins_with(word + 2, entry->name))
      return entry;
  }
  return NULL;
}

static bool offer_words(const lp_command *command, bool is_first, const char *typed) {
  if (*typed == '-') {
    LP_EACH_OPTION(option) {
      if (lp_command_takes(command, option))
        offer(typed, "--", option->name, option->doc);
    }
    offer_all(typed, "--", (const char *const[]){"help", "version", NULL});
    return false;
  }
  if (*typed == '@') {
    offer_bundled(typed, "", typed + 1);
    return false;
  }
  for (const lp_command *each = lp_commands + 1; is_first && each->name; each++)
    offer(typed, "", each->name, each->summary);
  return command->most_arguments > 0;
}

bool lp_complete(int count, char **words) {
  const lp_command *command = lp_commands;
  const struct argp_option *awaiting = NULL;
  int arguments = 0;
  for (int i = 0; i < count - 1; i++) {
    if (!awaiting && *words[i] != '-' && arguments++ == 0)
      command = lp_command_find(words[i]) ?: command;
    awaiting = awaiting || strchr(words[i], '=') ? NULL : find_option(words[i]);
  }
  const char *typed = count ? words[count - 1] : "", *equals = strchr(typed, '=');
  if (awaiting)
    return offer_values(typed, "", awaiting);
  if (!equals || !find_option(typed))
    return offer_words(command, arguments == 0, typed);
  char *start = strndup(typed, equals + 1 - typed);
  bool takes_files = offer_values(typed, start, find_option(typed));
  free(start);
  return takes_files;
}
