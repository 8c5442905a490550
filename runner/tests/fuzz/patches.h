/* Damages a batch in an arena, as text tells it to. */
#ifndef LPRUN_RUNNER_TESTS_FUZZ_PATCHES_H
#define LPRUN_RUNNER_TESTS_FUZZ_PATCHES_H

/* A line `PART STEP WORD VALUE` sets a word of 32 bits. PART is h for the mailbox's head, or of a
 * step s for its own fields, b for its list of buffers, and d for its last buffer's data and
 * guards. Numbers wrap around. */
void apply_patches(char *arena, const char *text);

#endif
