/* Reads `--backend`, and the description that a worker sends. */
#include "backend.h"

#include "installation.h"
#include "reading.h"
#include "spelling.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

enum { DEFAULT_TIMEOUT = 60 };

#define PLUGIN(name) "lib/lprun/" name ".so"
#define ADAPTER(name) "lib/lprun/python/lprun/adapters/" name "/operators.py"

char **lp_target_list_names(void) {
  char **names = NULL;
  lp_add_installed_names(&names, PLUGIN("*"));
  lp_add_installed_names(&names, ADAPTER("*"));
  arrput(names, NULL);
  return names;
}

/* ---- The command line ---- */

static char *if_present(char *path) {
  if (lp_exists(path))
    return path;
  free(path);
  return NULL;
}

static char *find_installed(char *relative) {
  char *path = if_present(lp_installed_path(relative));
  free(relative);
  return path;
}

/* The path of a plug-in or of a Python file. */
static char *find_plugin(const char *name) {
  bool is_file = strchr(name, '/') || strchr(name, '.');
  char *path = is_file ? if_present(lp_print("%s%s", strchr(name, '/') ? "" : "./", name))
                       : find_installed(lp_print(PLUGIN("%s"), name));
  if (!path && !is_file)
    path = find_installed(lp_print(ADAPTER("%s"), name));
  if (path)
    return path;
  char **names = lp_target_list_names();
  const char *nearest = is_file ? NULL : lp_nearest_name(name, (const char *const *)names);
  if (nearest)
    lp_fail("there is no back end %s; did you mean %s?", name, nearest);
  else
    lp_fail("there is no back end %s; `lprun backends` lists those that have names", name);
  lp_free_strings(names);
  return NULL;
}

static bool add_wrapper(lp_launch *launch, const char *wrapper) {
  wordexp_t words;
  if (wordexp(wrapper, &words, WRDE_NOCMD) != 0)
    return lp_fail("--worker-wrapper takes a command and its arguments, not %s", wrapper);
  for (size_t i = 0; i < words.we_wordc; i++)
    arrput(launch->arguments, strdup(words.we_wordv[i]));
  wordfree(&words);
  return true;
}

static bool is_python(const char *plugin) { return strcmp(strrchr(plugin, '.') ?: "", ".py") == 0; }

/* A worker would wait on a pipe, and Python does not say that a file is UTF-16. */
static bool check_plugin(const char *plugin) {
  if (!lp_check_file(plugin))
    return false;
  char *source = is_python(plugin) ? lp_read_text(plugin) : strdup("");
  bool is_text = source != NULL;
  free(source);
  return is_text;
}

static void add_worker(lp_launch *launch, const char *plugin, bool only_lists) {
  if (!is_python(plugin)) {
    arrput(launch->arguments, lp_installed_path("lib/lprun/lprun-worker"));
    return;
  }
  launch->is_python = true;
  const char *python = getenv("LPRUN_PYTHON");
  arrput(launch->arguments, strdup(python && *python ? python : "python3"));
  arrput(launch->arguments, lp_installed_path("lib/lprun/python/lprun-worker.py"));
  arrput(launch->arguments, strdup(only_lists ? "list" : "serve"));
}

static void replace(char **text, const char *with) {
  free(*text);
  *text = strdup(with);
}

static bool add_setting(lp_target *target, const char *setting, ptrdiff_t worker) {
  const char *value = strchr(setting, '=');
  if (!value || value == setting || !*++value)
    return lp_fail("--backend %s: \"%s\" is not KEY=VALUE", target->spec, setting);
  if (strncmp(setting, "label=", value - setting) == 0) {
    free(target->label);
    target->label = lp_clean_text(value, SIZE_MAX);
    target->has_own_label = true;
  } else if (strncmp(setting, "profile=", value - setting) == 0) {
    replace(&target->profile_source, value);
  } else if (strncmp(setting, "worker=", value - setting) == 0) {
    replace(&target->launch.arguments[worker], value);
  } else {
    arrput(target->launch.arguments, strdup(setting));
  }
  return true;
}

bool lp_target_parse(lp_target *target, const char *spec, const lp_backend_defaults *defaults) {
  *target = (lp_target){strdup(spec),
                        .profile_source = defaults->profile ? strdup(defaults->profile) : NULL};
  lp_launch *launch = &target->launch;
  launch->is_wrapped = defaults->wrapper != NULL;
  /* Under a debugger or an emulator, a step may rightly take any time. */
  launch->timeout = defaults->timeout    ? defaults->timeout
                    : launch->is_wrapped ? INFINITY
                                         : DEFAULT_TIMEOUT;
  if (defaults->wrapper && !add_wrapper(launch, defaults->wrapper))
    return false;

  char *copy = strdup(spec), *rest = copy;
  char *plugin = find_plugin(strsep(&rest, ","));
  bool ok = plugin && check_plugin(plugin);
  ptrdiff_t worker = arrlen(launch->arguments);
  if (ok)
    add_worker(launch, plugin, defaults->only_lists);
  target->is_only_listed = launch->is_python && defaults->only_lists;
  arrput(launch->arguments, plugin);
  target->file = plugin;
  for (const char *setting; ok && (setting = strsep(&rest, ","));)
    ok = add_setting(target, setting, worker);
  arrput(launch->arguments, NULL);
  free(copy);
  return ok;
}

/* ---- The description ---- */

typedef struct greeting {
  json_t *description;
  char *profile, *unavailable, *error;
} greeting;

static void add_field(greeting *into, char field, const char *raw, char **option) {
  json_t *description = into->description, *options = json_object_get(description, "options");
  char *text = lp_clean_text(raw, LP_MESSAGE_SIZE);
  json_t *string = json_string(text);
  switch (field) {
  case LP_FIELD_NAME: json_object_set(description, "name", string); break;
  case LP_FIELD_VERSION: json_object_set(description, "version", string); break;
  case LP_FIELD_DEVICE: json_object_set(description, "device", string); break;
  case LP_FIELD_LIBRARY:
    json_array_append(json_object_get(description, "libraries"), string);
    break;
  case LP_FIELD_OPTION:
    replace(option, text);
    json_object_set_new(options, text, json_array());
    break;
  case LP_FIELD_HELP:
    json_object_set(json_object_get(description, "option_help"), *option, string);
    break;
  case LP_FIELD_VALUE: json_array_append(json_object_get(options, *option), string); break;
  case LP_FIELD_PROFILE: replace(&into->profile, raw); break;
  case LP_FIELD_UNAVAILABLE: replace(&into->unavailable, text); break;
  default: replace(&into->error, text);
  }
  json_decref(string);
  free(text);
}

static greeting greet(const lp_target *target, lp_process *process, lp_arena *arena) {
  greeting got = {
      json_pack("{s:s, s:{}, s:{}, s:[]}", "name", "", "options", "option_help", "libraries"),
      .error = NULL};
  if (lp_process_start(process, &target->launch, arena) != LP_TURN_ANSWERED) {
    got.error = lp_print("%s%s", process->ending,
                         target->launch.is_python ? " (LPRUN_PYTHON names the interpreter)" : "");
    return got;
  }
  char *option = strdup("");
  const char *end = arena->base + LP_DESCRIPTION_BYTES - 2;
  for (const char *at = arena->base; at < end && *at;) {
    char *text = strndup(at + 2, end - at);
    add_field(&got, *at, text, &option);
    at += strlen(text) + 3;
    free(text);
  }
  free(option);
  if (got.error || got.unavailable)
    lp_process_stop(process, false);
  return got;
}

static void forget(greeting *got) {
  json_decref(got->description);
  free(got->profile);
  free(got->unavailable);
  free(got->error);
}

bool lp_target_read_profile(lp_target *target, const char *declared) {
  const char *source = target->profile_source;
  if (source ? strcmp(source, "strict") == 0 : !declared)
    return true;
  char message[256], *text = source ? lp_read_text(source) : strdup(declared);
  if (!text)
    return false;
  target->profile = lp_profile_parse(text, message, sizeof message);
  free(text);
  return target->profile || lp_fail("%s%s: %s", source ? "" : "the profile of ",
                                    source ? source : target->spec, message);
}

bool lp_target_open(lp_target *target, lp_process *process, lp_arena *arena, bool is_optional) {
  greeting got = greet(target, process, arena);
  if (got.error && is_optional)
    replace(&got.unavailable, got.error);
  if (!*json_string_value(json_object_get(got.description, "name"))) {
    char *name = lp_clean_text(target->spec, SIZE_MAX);
    json_object_set_new(got.description, "name", json_string(name));
    free(name);
  }
  target->description = json_incref(got.description);
  target->unavailable = got.unavailable ? strdup(got.unavailable) : NULL;
  if (!target->label)
    target->label = strdup(lp_target_fact(target, "name"));
  bool ok = got.error && !is_optional ? lp_fail("back end %s: %s", target->spec, got.error)
                                      : lp_target_read_profile(target, got.profile);
  forget(&got);
  return ok;
}

bool lp_target_restart(const lp_target *target, lp_process *process, lp_arena *arena) {
  greeting got = greet(target, process, arena);
  if (!process->pid)
    lp_fail("back end %s does not start again: %s", target->spec,
            got.error ? got.error : got.unavailable);
  forget(&got);
  return process->pid != 0;
}

bool lp_target_try_start(const lp_target *target, lp_process *process, lp_arena *arena) {
  greeting got = greet(target, process, arena);
  forget(&got);
  return process->pid != 0;
}

void lp_target_free(lp_target *target) {
  free(target->spec);
  free(target->label);
  free(target->profile_source);
  free(target->unavailable);
  lp_free_strings(target->launch.arguments);
  json_decref(target->description);
  lp_profile_free(target->profile);
}

const char *lp_target_fact(const lp_target *target, const char *key) {
  const char *text = json_string_value(json_object_get(target->description, key));
  return text ? text : "";
}

json_t *lp_target_to_json(const lp_target *target) {
  json_t *object = json_copy(target->description),
         *departures = lp_profile_departures(target->profile);
  json_object_set_new(object, "label", json_string(target->label));
  if (!target->is_only_listed)
    json_object_set_new(object, "departures", departures ? json_incref(departures) : json_array());
  if (target->unavailable)
    json_object_set_new(object, "unavailable", json_string(target->unavailable));
  return object;
}
