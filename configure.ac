AC_INIT([Sunda], [0.1.0], [], [sunda])
AC_CONFIG_SRCDIR([vm/base/base.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*-linux-gnu], [], [AC_MSG_ERROR([Sunda runs on Linux x86-64 with glibc only])])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([VM_DEPS], [zlib libffi libcrypto])
PKG_CHECK_MODULES([SERVER_DEPS], [libevent libevent_openssl libevent_pthreads openssl sqlite3 jansson inih libnghttp2 yaml-0.1])
AC_CHECK_LIB([http_parser], [http_parser_execute], [SERVER_DEPS_LIBS="$SERVER_DEPS_LIBS -lhttp_parser"],
             [AC_MSG_ERROR([http-parser is missing: install libhttp-parser-dev])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_WITH([jdk], [AS_HELP_STRING([--with-jdk=DIR], [the JDK 25 whose class library Sunda runs on])])
AC_MSG_CHECKING([for a JDK 25])
JDK_HOME=
AS_IF([test -n "$with_jdk"], [set -- "$with_jdk"], [set -- "$JAVA_HOME" /usr/lib/jvm/*])
for home; do
    if test -x "$home/bin/javac" && grep -qs '^JAVA_VERSION="25[[."]]' "$home/release"; then
        JDK_HOME=$(cd "$home" && pwd -P)
        break
    fi
done
AC_MSG_RESULT([${JDK_HOME:-none}])
AS_IF([test -z "$JDK_HOME"], [AC_MSG_ERROR([no JDK 25 found: install one, or name it with --with-jdk=DIR])])
AC_SUBST([JDK_HOME])
AC_DEFINE_UNQUOTED([SUNDA_DEFAULT_JDK], ["$JDK_HOME"], [The JDK used when SUNDA_JDK names none.])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([sanitizers],
              [AS_HELP_STRING([--enable-sanitizers], [build with ASan, UBSan and libFuzzer's coverage; needs CC=clang])])
AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizers" = yes])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
