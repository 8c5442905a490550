/* Reads text without waiting for ever, and cuts it into lines. */
#include "reading.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1 << 30, CHUNK_BYTES = 1 << 16, WRITER_MILLISECONDS = 1000 };
static const char TOO_LARGE[] = "it is larger than the limit of 1 GiB";
static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

/* ---- Files ---- */

bool lp_exists(const char *path) { return lstat(path, &(struct stat){0}) == 0; }

bool lp_is_inside(const char *path, const char *folder) {
  return lp_begins_with(path, folder) && path[strlen(folder)] == '/';
}

static const char *find_fault(const char *path, struct stat *status) {
  if (stat(path, status) != 0)
    return strerror(errno);
  return S_ISREG(status->st_mode)    ? NULL
         : S_ISDIR(status->st_mode)  ? "it is a folder, not a file"
         : S_ISFIFO(status->st_mode) ? "it is a pipe, not a file"
                                     : "it is a device or a socket, not a file";
}

const char *lp_file_fault(const char *path) { return find_fault(path, &(struct stat){0}); }

bool lp_check_file(const char *path) {
  const char *fault = lp_file_fault(path);
  return !fault || lp_fail("%s: %s", path, fault);
}

/* Opening a named pipe would wait for ever for a writer. One that comes late gets a moment. */
static int open_without_waiting(const char *path) {
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd >= 0) {
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, WRITER_MILLISECONDS);
    fcntl(fd, F_SETFL, 0);
  }
  return fd;
}

/* Returns what is wrong, or NULL. Either way, the caller frees `*text`. */
static const char *read_all(int fd, char **text) {
  for (size_t length = 0, room = 0;;) {
    if (length + CHUNK_BYTES >= room) {
      room = (2 * length < MAX_FILE_BYTES ? 2 * length : MAX_FILE_BYTES) + CHUNK_BYTES + 1;
      char *larger = realloc(*text, room);
      if (!larger)
        return strerror(ENOMEM);
      *text = larger;
    }
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, *text + length, CHUNK_BYTES));
    if (count <= 0) {
      (*text)[length] = '\0';
      return count < 0 ? strerror(errno) : NULL;
    }
    if (memchr(*text + length, '\0', count))
      return "it is not UTF-8 text: it holds a zero byte, as the UTF-16 does that PowerShell's > "
             "writes. Save it as UTF-8";
    length += count;
    if (length > MAX_FILE_BYTES)
      return TOO_LARGE;
  }
}

char *lp_try_read_text(const char *path, const char **why_not) {
  struct stat status = {0};
  *why_not = find_fault(path, &status);
  if (*why_not && !S_ISFIFO(status.st_mode))
    return NULL;
  char *text = NULL;
  int fd = open_without_waiting(path);
  *why_not = fd < 0                            ? strerror(errno)
             : status.st_size > MAX_FILE_BYTES ? TOO_LARGE
                                               : read_all(fd, &text);
  if (fd >= 0)
    close(fd);
  if (!*why_not && text && !*text && S_ISFIFO(status.st_mode))
    *why_not = "it is a pipe, and nothing was written to it";
  if (*why_not || !text) {
    free(text);
    return NULL;
  }
  size_t mark = strlen(BYTE_ORDER_MARK);
  return strncmp(text, BYTE_ORDER_MARK, mark) == 0
             ? memmove(text, text + mark, strlen(text + mark) + 1)
             : text;
}

char *lp_read_text(const char *path) {
  const char *why_not;
  char *text = lp_try_read_text(path, &why_not);
  if (!text)
    lp_fail("%s: %s", path, why_not);
  return text;
}

json_t *lp_json_read(const char *path) {
  char *text = lp_read_text(path);
  json_error_t error;
  json_t *value = text ? json_loads(text, JSON_REJECT_DUPLICATES, &error) : NULL;
  if (text && !value)
    lp_fail("%s:%d: %s", path, error.line, error.text);
  free(text);
  return value;
}

bool lp_check_not_newer(const char *path, json_int_t format, int newest) {
  return format <= newest || lp_fail("%s: format %lld is from a newer lprun", path, format);
}

/* ---- Lines ---- */

/* As in Lua, a line ends with LF, CRLF or CR. */
static char *cut_line(char **rest) {
  bool has_pair = lp_begins_with(*rest ? strpbrk(*rest, "\r\n") : NULL, "\r\n");
  char *line = strsep(rest, "\r\n");
  if (has_pair)
    ++*rest;
  return line;
}

char *lp_next_line(char **rest, int *line_number) {
  for (char *line; (line = cut_line(rest));) {
    ++*line_number;
    line += strspn(line, " \t");
    for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]);)
      *--end = '\0';
    if (*line && *line != '#')
      return line;
  }
  return NULL;
}

bool lp_read_format_line(char **rest, int *line_number, const char *path, const char *what,
                         int format) {
  static const char key[] = "format ";
  const char *line = lp_next_line(rest, line_number);
  char *end = NULL;
  long found = lp_begins_with(line, key) ? strtol(line + strlen(key), &end, 10) : 0;
  if (found > format)
    return lp_fail("%s:%d: format %ld is from a newer lprun", path, *line_number, found);
  /* A comment may follow. */
  return (end && found == format && strchr("#", end[strspn(end, " \t")])) ||
         lp_fail("%s:%d: %s begins with the line \"format %d\"", path, *line_number, what, format);
}
