/* lprun backends: what each back end says of itself. */
#include "options.h"

#include "reports/console.h"
#include "reports/json.h"

static void print_details(FILE *out, const lp_target *target) {
  const json_t *help = json_object_get(target->description, "option_help");
  const char *key;
  json_t *values, *value;
  size_t i;
  json_object_foreach(json_object_get(target->description, "options"), key, values) {
    fprintf(out, "  %s=%s", key, json_array_size(values) ? "" : "VALUE");
    json_array_foreach(values, i, value) {
      fprintf(out, "%s%s", i ? "|" : "", json_string_value(value));
    }
    const char *text = json_string_value(json_object_get(help, key));
    fprintf(out, "%s%s\n", text ? "  " : "", text ? text : "");
  }
  json_array_foreach(json_object_get(target->description, "libraries"), i, value) {
    fprintf(out, "  runs on %s\n", json_string_value(value));
  }
}

/* One that came with lprun may lack its libraries here, and is then listed as unavailable. */
static bool describe(const lp_options *options, const char *spec, lp_arena *arena, json_t *list) {
  lp_target target;
  lp_process process = {0};
  bool ok = lp_target_parse(&target, spec, &options->defaults) &&
            lp_target_open(&target, &process, arena, !options->backends);
  lp_process_stop(&process, true);
  if (ok && lp_options_console(options) == stdout) {
    lp_console_introduce(stdout, &target);
    print_details(stdout, &target);
  }
  if (ok)
    json_array_append_new(list, lp_target_to_json(&target));
  lp_target_free(&target);
  return ok;
}

int lp_command_backends(lp_options *options) {
  char **names = lp_target_list_names();
  const char **specs = options->backends ? options->backends : (const char **)names;
  options->defaults.only_lists = !options->backends;
  json_t *list = json_array();
  lp_arena arena;
  bool ok = lp_arena_open(&arena, 0);
  for (ptrdiff_t i = 0; ok && i < arrlen(specs) && specs[i]; i++)
    ok = describe(options, specs[i], &arena, list);
  if (ok && options->json)
    ok = lp_json_write(json_incref(list), options->json);
  json_decref(list);
  lp_arena_close(&arena);
  lp_free_strings(names);
  return ok ? LP_EXIT_PASSED : LP_EXIT_BROKEN;
}
