/* Fills in the HTML sources of runner/reports/pages/. */
#ifndef LPRUN_RUNNER_REPORTS_TEMPLATE_H
#define LPRUN_RUNNER_REPORTS_TEMPLATE_H

#include <jansson.h>

/* Takes over `values`, an object. The caller frees the page. Tags are a few of Mustache's:
 *
 *   {{key}}             a text, cleaned and escaped, or an integer
 *   {{&key}}            a text as it is, which must be lprun's own
 *   {{#key}}...{{/key}} once for each object of a list, or once for true or a non-empty text
 *   {{^key}}...{{/key}} once if that would give nothing
 */
char *lp_template_fill(const char *source, json_t *values);

#endif
