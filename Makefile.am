AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -isystem $(JDK_HOME)/include -isystem $(JDK_HOME)/include/linux \
	$(VM_DEPS_CFLAGS) $(SERVER_DEPS_CFLAGS)
# Java's heap is read as every type and its integers wrap. The stack walker and profilers follow frame pointers.
AM_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR) -pthread -fno-strict-aliasing -fwrapv -fno-omit-frame-pointer \
	-fvisibility=hidden

ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES = libvm.a libisolation.a
libvm_a_SOURCES =
libisolation_a_SOURCES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
TESTS =

# The JDK's libraries ask for libjvm.so and its JVM_* entries: a program that holds the VM answers to both.
VM_LINK_FLAGS = -rdynamic -Wl,-soname,libjvm.so -Wl,--whole-archive,libvm.a,--no-whole-archive
VM_LIBS = $(VM_DEPS_LIBS) -ldl -lm

include vm/base/Module.am
include vm/classfile/Module.am
include vm/kernels/Module.am
include vm/link/Module.am
include vm/heap/Module.am
include vm/gc/Module.am
include vm/interp/Module.am
include vm/jit/Module.am
include vm/x86/Module.am
include vm/runtime/Module.am
include vm/jdk/Module.am
include vm/inspect/Module.am
include isolation/Module.am
include server/Module.am
include tests/Module.am

dist_doc_DATA = README.md docs/openapi.yaml
EXTRA_DIST += docs deploy pyproject.toml

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name target \) -prune -exec rm -rf {} +

print-tarball:
	@echo $(abs_builddir)/$(distdir).tar.gz

.PHONY: print-tarball
