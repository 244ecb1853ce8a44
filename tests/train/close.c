/* close A B NAME...: fails unless two checkpoints have the same float32 variables, within rounding. */
#include "timing.h"

#include <math.h>
#include <stdio.h>

static GETensor *read_variable(const char *path, const char *name) {
    GETensor *value = NULL;
    GESession *session = GESessionCreate(NULL);
    must(GESessionRestoreVariables(session, path));
    must(GESessionGetVariables(session, &name, &value, 1));
    GESessionDestroy(session);
    return value;
}

int main(int argc, char **argv) {
    bool are_close = argc > 3;
    must(GEInitialize(NULL));
    for (int name = 3; name < argc; name++) {
        GETensor *a = read_variable(argv[1], argv[name]), *b = read_variable(argv[2], argv[name]);
        const float *x = GETensorGetData(a), *y = GETensorGetData(b);
        double squares = 0, differences = 0;
        are_close &= GETensorGetSize(a) == GETensorGetSize(b);
        for (size_t i = 0; are_close && i < GETensorGetSize(a) / sizeof *x; i++)
            squares += pow(x[i], 2), differences += pow(x[i] - y[i], 2);
        printf("%s differs by %.1e of its norm\n", argv[name], sqrt(differences / squares));
        are_close &= sqrt(differences / squares) < 1e-4;
        GETensorDestroy(a), GETensorDestroy(b);
    }
    must(GEFinalize());
    return !are_close;
}
