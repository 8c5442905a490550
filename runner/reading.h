/* Reads the text files that users write, save and pass around. */
#ifndef LPRUN_RUNNER_READING_H
#define LPRUN_RUNNER_READING_H

#include <jansson.h>
#include <stdbool.h>

/* Whether anything has this name, if only a link that leads nowhere. */
bool lp_exists(const char *path);

/* Whether a path lies below a folder. Both are as realpath gives them. */
bool lp_is_inside(const char *path, const char *folder);

/* Why a path leads to no plain file, or NULL if it does. */
const char *lp_file_fault(const char *path);
/* The same, but it says why. A file that lprun finds by itself must pass this before it is read:
 * only the user can mean a pipe. */
bool lp_check_file(const char *path);

/* The text of a file or a pipe, without a byte-order mark. The caller frees it. On failure, these
 * return NULL, and the second and third say why. */
char *lp_try_read_text(const char *path, const char **why_not);
char *lp_read_text(const char *path);
json_t *lp_json_read(const char *path);

/* Refuses the format version that a file of JSON gives, if it is past `newest`. */
bool lp_check_not_newer(const char *path, json_int_t format, int newest);

/* The next line that is neither blank nor a # comment, trimmed; NULL at the end. Cuts `*rest`. */
char *lp_next_line(char **rest, int *line_number);
/* Takes the line `format N` that must come first in `what`, such as "a lock". Says why it fails. */
bool lp_read_format_line(char **rest, int *line_number, const char *path, const char *what,
                         int format);

#endif
