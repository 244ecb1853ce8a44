/* BERT's tokenizer, for uncased English. It folds the case of ASCII letters only, and keeps accents. */
#pragma once

#include <search.h>
#include <stdint.h>

typedef struct {
    char *text; /* the file, one token a line */
    struct hsearch_data ids;
} Vocabulary;

const char *vocabulary_load(Vocabulary *out_vocabulary, const char *path); /* gives NULL, or why it failed */
void vocabulary_free(Vocabulary *vocabulary);

/* Stores the ids of [CLS], as much of the text as fits, and [SEP]. Returns their number. */
size_t tokenize(const Vocabulary *vocabulary, const char *text, int64_t *out_ids, size_t capacity);
