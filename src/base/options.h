/* The options that minige acts on. GEInitialize, a session and a graph each refine those of the level above. */
#pragma once

#include "base/memory.h"

#include <ge/context.h>

typedef struct {
    int64_t threads;          /* minige.threads */
    int64_t isa;              /* minige.isa: a GEIsa, the highest to use */
    int64_t plan_cache_size;  /* minige.planCacheSize */
    int64_t fusion;           /* ge.oo.level is not O1 */
    int64_t constant_folding; /* ge.oo.constantFolding */
    int64_t no_memory_reuse;  /* ge.exec.disableReuseMemory */
    int64_t training;         /* ge.graphRunMode */

    /* Texts are NULL until they are set. */
    const char *optimization_switch; /* ge.optimizationSwitch */
    const char *input_shape;         /* ge.inputShape */
    const char *insert_op_file;      /* ge.insertOpFile */
    const char *ops_proto_lib_path;  /* ge.opsProtoLibPath */
    const char *so_load_path;        /* ge.soLoadPath */
    const char *rank_id;             /* ge.exec.rankId */
    const char *rank_table_file;     /* ge.exec.rankTableFile */
} Options;

Options options_default(void);

/* Applies a list on top of `options`. All texts, inherited ones too, are copied into `arena`. */
GEStatus options_apply(Options *options, const GEOption *list, Arena *arena);

/* False if ge.optimizationSwitch turns the named optimisation off. */
bool options_allow(const Options *options, const char *optimization);
