/* Writes a tensor in each kind of file, reads it back, and compares. */
#include "sample.h"

int main(void) {
    const float values[2][3] = {{1, 2, 3}, {0.1f, -5, 6e10f}};
    const GETensorDesc desc = GE_DESC(GE_DT_FLOAT, 2, 3);
    GETensor *tensor = GETensorCreate(&desc, values, sizeof values);
    CHECK(GETensorPrint(tensor, stdout));
    CHECK(GETensorSaveToFile(tensor, "values.data")); /* the same two lines */

    const char *const paths[] = {"values.npy", "values.t", "values.bin"};
    for (int i = 0; i < 3; i++) {
        CHECK(GETensorSaveToFile(tensor, paths[i]));
        GETensor *loaded = GETensorLoadFromFile(paths[i], &desc); /* only .bin needs the desc */
        CHECK(loaded ? GETensorAllClose(loaded, tensor, 0, 0, NULL) : GE_FAILED);
        GETensorDestroy(loaded);
    }

    GETensor *changed = GETensorClone(tensor);
    ((float *)GETensorGetData(changed))[4] = -5.5f;
    GETensorDifference difference;
    if (GETensorAllClose(changed, tensor, 1e-3, 1e-5, &difference) != GE_SUCCESS) puts(GEGetErrorMsg());

    GETensorDestroy(changed);
    GETensorDestroy(tensor);
    return difference.mismatch_count == 1 && difference.worst_index == 4 ? 0 : 1;
}
