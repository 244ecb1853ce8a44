#include "support.h"

#include <glob.h>
#include <string.h>

GEStatus add_graph_with(uint32_t id, const GEOption *options) {
    GEStatus status = GESessionAddGraph(session, id, graph, options);
    start_new_graph();
    return status;
}

static char warnings[4096];

static void keep_warning(GELogLevel level, const char *message, void *user) {
    snprintf(warnings + strlen(warnings), sizeof warnings - strlen(warnings), "%s\n", message);
}

const char *take_warnings(void) {
    static char taken[sizeof warnings];
    memcpy(taken, warnings, sizeof taken);
    *warnings = '\0';
    GESetLogCallback(keep_warning, NULL);
    return taken;
}

GEOperator *add_halving_loop(GEOperator *x) {
    GEOperator *loop = NAMED("While", "loop", x);
    GEGraph *outer = graph;
    GEOperatorCreateDynamicOutput(loop, "output", 1);
    for (int is_body = 0; is_body < 2; is_body++) {
        graph = GEGraphCreate("inner");
        OUTPUTS(is_body ? NAMED("Mul", "half", DATA("value"), NUMBER(0.5)) : OP("Greater", DATA("value"), NUMBER(1)));
        GEOperatorSetSubgraph(loop, is_body ? "body" : "cond", graph);
        GEGraphDestroy(graph);
    }
    graph = outer;
    return loop;
}

size_t count_files(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, GLOB_PERIOD, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

size_t count_occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

void assert_contains_at(const char *text, const char *part, int line) {
    if (!strstr(text, part)) fail_msg("line %d: expected \"%s\" in:\n%s", line, part, text);
}
