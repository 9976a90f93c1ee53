#include <stdio.h>
#include <string.h>

#include "isolation/isolation.h"

int main(int argc, char **argv)
{
    /* `sunda run` must start as fast as `java`, so it comes before any other initialisation. */
    if (argc >= 2 && strcmp(argv[1], "run") == 0)
        return isolation_run(argc - 2, argv + 2);
    fputs("usage: sunda run [java options] (-jar app.jar | -cp PATH Main) [args]\n", stderr);
    return 2;
}
