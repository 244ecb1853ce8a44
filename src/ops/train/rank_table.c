/* GE programs name their rank and a table of all ranks. MPI decides both here, so they are only checked. */
#include "ops/train/rank_table.h"

#include "base/error.h"
#include "base/file.h"

#include <cJSON.h>
#include <limits.h>
#include <stdlib.h>

enum { LARGEST_TABLE_BYTES = 1 << 24 };

/* -1 unless the text is a rank. */
static long parse_rank(const char *text) {
    char *end;
    long rank = strtol(text, &end, 10);
    return end == text || *end || rank < 0 ? -1 : rank;
}

static GEStatus check_devices(const cJSON *table, World world, bool *is_listed) {
    const cJSON *servers = cJSON_GetObjectItemCaseSensitive(table, "server_list"), *server, *device;
    if (!cJSON_IsArray(servers)) return INVALID("expected a list named server_list");
    int count = 0, number = 0;
    cJSON_ArrayForEach(server, servers) count += cJSON_GetArraySize(cJSON_GetObjectItemCaseSensitive(server, "device"));
    if (count != world.size)
        return INVALID("it lists %d ranks, but the job has %d: mpirun starts the ranks", count, world.size);
    cJSON_ArrayForEach(server, servers) {
        cJSON_ArrayForEach(device, cJSON_GetObjectItemCaseSensitive(server, "device")) {
            const cJSON *id = cJSON_GetObjectItemCaseSensitive(device, "rank_id");
            double rank = cJSON_IsString(id) ? (double)parse_rank(id->valuestring) : cJSON_GetNumberValue(id);
            if (!(rank >= 0 && rank < world.size && rank == (int)rank))
                return INVALID("device %d needs a rank_id from 0 to %d", number, world.size - 1);
            if (is_listed[(int)rank]) return INVALID("rank_id %d is listed twice", (int)rank);
            is_listed[(int)rank] = true;
            number++;
        }
    }
    return GE_SUCCESS;
}

static GEStatus check_table(const SharedFile *file, World world, Arena *arena) {
    size_t bytes = shared_file_size(file);
    if (bytes > LARGEST_TABLE_BYTES) return INVALID("expected at most %d bytes, got %zu", LARGEST_TABLE_BYTES, bytes);
    char *text = ARENA_NEW(arena, char, bytes + 1);
    bool *is_listed = ARENA_NEW(arena, bool, (size_t)world.size);
    TRY(text && is_listed ? shared_file_read(file, 0, text, bytes) : GE_MEMALLOC_FAILED);
    const char *end = text;
    cJSON *table = cJSON_ParseWithOpts(text, &end, true);
    size_t line = 1;
    for (const char *at = text; !table && at < end; at++) line += *at == '\n';
    if (!table) return INVALID("it is not valid JSON at line %zu", line);
    GEStatus status = check_devices(table, world, is_listed);
    cJSON_Delete(table);
    return status;
}

GEStatus check_rank_options(const Options *options, World world) {
    const char *id = options->rank_id, *path = options->rank_table_file;
    if (id && *id && parse_rank(id) != world.rank)
        return INVALID("ge.exec.rankId is %s, but this process is rank %d of %d", id, world.rank, world.size);
    if (!path || !*path) return GE_SUCCESS;
    Arena arena = {0};
    SharedFile *file = shared_file_open(path);
    GEStatus status = file ? check_table(file, world, &arena) : GE_PARAM_INVALID;
    shared_file_release(file);
    arena_free(&arena);
    return status ? FAIL_WITHIN(status, "ge.exec.rankTableFile %s", path) : GE_SUCCESS;
}
