/* Spares an app the search of nested JARs that lack a name, which is a quarter of a Spring Boot start. */
#pragma once

#include "vm/classfile/classfile.h"

/* An image_editor: adds NestedJarLoader.java to java.base, and has URLClassPath make that in place of its superclass.
 */
struct bytes nested_jars_edit_class(const char *name, struct bytes file);
