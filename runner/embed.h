/* Puts a source file into the program, as a string. */
#ifndef LPRUN_RUNNER_EMBED_H
#define LPRUN_RUNNER_EMBED_H

/* The build must make the object depend on the file. Unless the symbol is hidden, AArch64 reaches
 * it through a table entry that loses its offset. The name that is declared takes no parentheses.
 */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LP_EMBED(symbol, path)                                                                     \
  extern const char symbol[] __attribute__((visibility("hidden")));                                \
  __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n"                              \
          ".byte 0\n"                                                                              \
          ".popsection")
// NOLINTEND(bugprone-macro-parentheses)

#endif
