/* The JDK's run-time image (lib/modules), read through its libjimage. Process-wide and read-only. */
#pragma once

#include "vm/classfile/classfile.h"

/* Returns NULL, or a malloc'd message. */
char *image_open(const char *home);
/* The module that holds a package (with slashes), or NULL. */
const char *image_package_module(const char *package);
/* A malloc'd copy of a class file; `data` is NULL if the module has no such class. */
struct bytes image_read_class(const char *module, const char *name);

/* Sees what image_read_class is about to return. It may change or reallocate the file, or supply a missing one. */
typedef struct bytes image_editor(const char *name, struct bytes file);
/* Before any class is read. */
void image_set_editor(image_editor *editor);
