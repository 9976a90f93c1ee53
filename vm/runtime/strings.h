/* java.lang.String from and to C. Text is modified UTF-8; the four-byte forms of real UTF-8 are understood too.
 * What allocates is a safepoint, and returns NULL with an exception pending. */
#pragma once

#include "vm/runtime/handle.h"

handle string_new(struct thread *self, const char *text);
handle string_from_utf16(struct thread *self, const jchar *units, size_t count);
handle string_interned(struct thread *self, const char *text);
handle string_intern(struct thread *self, handle string);

/* In UTF-16 units. */
int32_t string_length(struct thread *self, handle string);
void string_get_utf16(struct thread *self, handle string, int32_t start, int32_t count, jchar *units);
/* Writes the modified UTF-8 of a range, with no terminator, and returns its length. A NULL `text` only measures. */
size_t string_get_utf8(struct thread *self, handle string, int32_t start, int32_t count, char *text);
/* A malloc'd copy. */
char *string_text(struct thread *self, handle string);

/* Takes one character. A byte that starts no whole sequence stands for itself. */
uint32_t text_decode(const uint8_t **text);
/* Turns each `from` into `to`, as between the two spellings of a class's name. Passes NULL through. */
char *text_replace(char *text, char from, char to);
