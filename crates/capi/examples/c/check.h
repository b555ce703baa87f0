#include <meltwatch.h>
#include <stdio.h>
#include <stdlib.h>

/* Exits with the library's message if a call failed. */
static void check_status(MeltwatchStatus status) {
    if (status != MELTWATCH_STATUS_OK) {
        fprintf(stderr, "meltwatch %s: %s\n", meltwatch_get_version(), meltwatch_get_last_error());
        exit(1);
    }
}
