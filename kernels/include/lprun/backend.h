/* The back-end ABI. A plug-in is a shared library that exports lp_backend_entry.
 *
 * lprun calls it from one thread of a worker process:
 *
 *   open, { prepare, run..., fetch, release }..., close
 *
 * Within one ABI version, structs that begin with a size grow only at their end. */
#ifndef LPRUN_BACKEND_H
#define LPRUN_BACKEND_H

#include "program.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { LP_ABI_VERSION = 1, LP_MESSAGE_SIZE = 512 };

/* Every status but LP_DONE comes with a message. */
typedef enum lp_status {
  LP_DONE,
  LP_UNSUPPORTED, /* an operator, format, layout, attribute or device that this back end lacks */
  LP_INVALID,     /* the call makes no sense, and nothing was written */
  LP_FAILED,      /* something broke; the worker is replaced before the next call */
} lp_status;

/* A KEY of `--backend NAME,KEY=VALUE`. lprun refuses keys and values that are not listed. */
typedef struct lp_option {
  const char *key;
  const char *help;
  const char *const *values; /* ends with NULL; NULL itself if `open` checks the value */
} lp_option;

typedef struct lp_setting {
  const char *key;
  const char *value;
} lp_setting;

/* One opened back end. What `open` sets stays the plug-in's, and must last until `close`. */
typedef struct lp_session {
  uint32_t size; /* bytes in this struct */
  uint32_t setting_count;
  const lp_setting *settings;

  /* Set by `open`; each may stay NULL. */
  void *state;
  const char *device;           /* the hardware and its driver, in words */
  const char *const *libraries; /* paths of the libraries that do the work; ends with NULL */
  const char *profile;          /* JSON, as in a profile file; NULL means strict */
  char message[LP_MESSAGE_SIZE];
} lp_session;

/* One program, from `prepare` to `release`. It and its buffers stay in place that long. */
typedef struct lp_call {
  uint32_t size;    /* bytes in this struct */
  uint32_t threads; /* processor threads that are free for this call */
  lp_session *session;
  const lp_program *program;

  /* Set by the plug-in. */
  void *state;
  double seconds; /* of the last `run` by a device's own clock; if left 0, lprun times it */
  char message[LP_MESSAGE_SIZE];
} lp_call;

/* Only `name`, `version` and `run` are required. */
typedef struct lp_backend {
  uint32_t abi_version; /* LP_ABI_VERSION */
  uint32_t size;        /* sizeof(lp_backend) */
  const char *name;
  const char *version;
  const lp_option *options; /* ends with a NULL key */

  lp_status (*open)(lp_session *session); /* LP_UNSUPPORTED if the device is not there */
  void (*close)(lp_session *session);

  lp_status (*prepare)(lp_call *call); /* checks, plans, compiles, copies to the device */
  lp_status (*run)(lp_call *call);     /* computes and waits; a benchmark calls it many times */
  lp_status (*fetch)(lp_call *call);   /* copies every buffer back, with its guards */
  void (*release)(lp_call *call);      /* follows every `prepare`, whatever it returned */
} lp_backend;

__attribute__((visibility("default"))) const lp_backend *lp_backend_entry(void);

#ifdef __cplusplus
}
#endif

#endif
