/* What the samples share. */
#pragma once

#include <ge/ge.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the program with minige's message unless the call returns GE_SUCCESS. */
#define CHECK(call)                                                                                                    \
    do {                                                                                                               \
        if ((call) != GE_SUCCESS) {                                                                                    \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, GEGetErrorMsg());                                       \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)
