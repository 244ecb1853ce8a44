/* A small convolutional network that tells four shapes apart, and the data that it learns from. */
#pragma once

#include <ge/ge.h>

enum { SIDE = 16, CLASSES = 4 };

/* Examples [first, first + count) of an endless stream, which is the same in every process. */
void draw_examples(uint64_t first, size_t count, float *out_images, int32_t *out_labels);

/* Both graphs take images and labels. The first makes one step of Adam on the mean loss of all ranks' examples, and
 * returns that loss; the second returns the share of right answers. */
GEGraph *build_training(int ranks);
GEGraph *build_evaluation(void);
