/* The two HTML pages. The report's is written by lp_html_write. */
#ifndef LPRUN_RUNNER_REPORTS_PAGES_H
#define LPRUN_RUNNER_REPORTS_PAGES_H

#include "commands/contest.h"

/* The printable page of what a certificate's JSON says. The caller frees it. */
char *lp_certificate_page(const json_t *certificate);

/* ---- page_data.c ---- */

/* The cases and their outcomes, as pages/model.js reads them. */
json_t *lp_page_data(const lp_contest *contest);

#endif
