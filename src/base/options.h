/* The options that minige acts on. GEInitialize, a session and a graph each refine those of the level above. */
#pragma once

#include "base/memory.h"

#include <ge/context.h>

typedef enum { DUMP_OUTPUTS, DUMP_INPUTS, DUMP_ALL } DumpMode;

typedef struct {
    int64_t threads;                      /* minige.threads */
    int64_t isa;                          /* minige.isa: a GEIsa, the highest to use */
    int64_t plan_cache_size;              /* minige.planCacheSize */
    int64_t fusion;                       /* ge.oo.level is not O1 */
    int64_t constant_folding;             /* ge.oo.constantFolding */
    int64_t no_memory_reuse;              /* ge.exec.disableReuseMemory */
    int64_t training;                     /* ge.graphRunMode */
    int64_t l1_bytes, l2_bytes, l3_bytes; /* minige.l1Bytes and so on; 0: the machine's */
    int64_t dumps;                        /* ge.exec.enableDump */
    int64_t dump_mode;                    /* ge.exec.dumpMode: a DumpMode */
    int64_t dumps_statistics;             /* ge.exec.dumpData is stats */
    int64_t checks_finite;                /* minige.checkFinite */
    int64_t profiles;                     /* ge.exec.profilingMode */

    /* Texts are NULL until they are set. */
    const char *optimization_switch; /* ge.optimizationSwitch */
    const char *input_shape;         /* ge.inputShape */
    const char *insert_op_file;      /* ge.insertOpFile */
    const char *ops_proto_lib_path;  /* ge.opsProtoLibPath */
    const char *so_load_path;        /* ge.soLoadPath */
    const char *rank_id;             /* ge.exec.rankId */
    const char *rank_table_file;     /* ge.exec.rankTableFile */
    const char *dump_path;           /* ge.exec.dumpPath */
    const char *dump_step;           /* ge.exec.dumpStep */
    const char *dump_layer;          /* ge.exec.dumpLayer */
    const char *profiling_options;   /* ge.exec.profilingOptions */
} Options;

Options options_default(void);

/* Applies a list on top of `options`. All texts, inherited ones too, are copied into `arena`. */
GEStatus options_apply(Options *options, const GEOption *list, Arena *arena);

/* False if ge.optimizationSwitch turns the named optimisation off. */
bool options_allow(const Options *options, const char *optimization);

/* Where `name` stands between spaces in a list such as ge.exec.dumpLayer, or NULL. It may hold spaces itself. */
const char *find_listed_name(const char *list, const char *name);

/* Whether the options ask for a dump of the node's tensors. */
bool options_dump(const Options *options, const char *node_name);
