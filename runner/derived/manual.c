/* The tables of commands and options, for the man page. */
#include "derived.h"

#include "commands/grammar.h"

#include <stdlib.h>
#include <string.h>

/* A bare - may be typeset as a hyphen, which no shell takes for a minus. */
static json_t *roff(const char *text) {
  char *escaped = malloc(2 * strlen(text) + 1), *end = escaped;
  for (; *text; text++) {
    if (*text == '-' || *text == '\\')
      *end++ = '\\';
    *end++ = *text;
  }
  json_t *string = json_stringn(escaped, end - escaped);
  free(escaped);
  return string;
}

static json_t *list_lines(const char *text) {
  json_t *lines = json_array();
  char *copy = strdup(text), *rest = copy;
  for (const char *line; (line = strsep(&rest, "\n"));)
    if (*line)
      json_array_append_new(lines, json_pack("{s:o}", "line", roff(line)));
  free(copy);
  return lines;
}

static json_t *describe_command(const lp_command *command) {
  json_t *options = json_array();
  LP_EACH_OPTION(option) {
    if (lp_command_takes(command, option))
      json_array_append_new(options, json_pack("{s:o}", "name", roff(option->name)));
  }
  return json_pack("{s:o, s:o, s:o}", "name", roff(command->name), "summary",
                   roff(command->summary), "options", options);
}

static json_t *describe_option(const struct argp_option *option) {
  if (!option->name)
    return json_pack("{s:o}", "heading", roff(option->doc));
  char letter[2] = {option[1].flags & OPTION_ALIAS ? (char)option[1].key : '\0'};
  return json_pack("{s:o, s:s, s:o, s:o}", "name", roff(option->name), "letter", letter, "value",
                   roff(option->arg ?: ""), "help", roff(option->doc));
}

void lp_derive_manual(json_t *values) {
  json_t *commands = json_array(), *options = json_array();
  for (const lp_command *command = lp_commands; command->name; command++)
    json_array_append_new(commands, describe_command(command));
  LP_EACH_OPTION(option) {
    if (option->doc)
      json_array_append_new(options, describe_option(option));
  }
  json_object_set_new(values, "usages", list_lines(lp_parser.args_doc));
  json_object_set_new(values, "notes", list_lines(strchr(lp_parser.doc, '\v') + 1));
  json_object_set_new(values, "commands", commands);
  json_object_set_new(values, "options", options);
}
