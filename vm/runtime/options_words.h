/* The ways in which one piece of text becomes several of java's arguments. The words live in the arena. Each function
 * returns NULL, or a constant message. */
#pragma once

#include "vm/runtime/options.h"

/* An environment variable: white space separates words, and quotes keep it within one. */
const char *words_from_variable(struct arena *arena, const char *text, text_list *words);
/* An @argfile: the same, with comments, and with escapes and line continuations within quotes. */
const char *words_from_file(struct arena *arena, const char *path, text_list *words);
/* Replaces each entry whose last part is a star with the JARs of that folder. NULL when memory is short. */
const char *words_expand_class_path(struct arena *arena, const char *class_path);
/* A list as one text. NULL when memory is short. */
const char *words_join(struct arena *arena, const text_list *words, char separator);
