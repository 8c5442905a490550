/* The files that are installed with this program. */
#ifndef LPRUN_RUNNER_INSTALLATION_H
#define LPRUN_RUNNER_INSTALLATION_H

#define LP_INSTALLED_DATA "share/lprun/"
#define LP_INSTALLED_CORPUS LP_INSTALLED_DATA "corpus"

/* The folder above the one that holds this program, joined with `relative`. */
char *lp_installed_path(const char *relative);
/* Adds to an stb_ds array what the last star of such a path matches. A folder ends with a slash. */
void lp_add_installed_names(char ***names, const char *relative);

#endif
