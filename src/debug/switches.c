/* The names that ge.optimizationSwitch knows. */
#include "base/log.h"
#include "compiler/rule.h"
#include "debug/observer.h"

enum { MOST_NAMES = 64 };

/* Those that are not rules. */
static const char *const pass_names[] = {"CommonSubexpressions", "CarryLayout",       "Winograd",
                                         "PairedProducts",       "ElementwiseFusion", "HeadAndTailFusion"};

static size_t list_names(const char **names) {
    size_t count = COUNT_OF(pass_names);
    memcpy(names, pass_names, sizeof pass_names);
    for (size_t set = 0; rule_sets[set]; set++) {
        for (const Rule *rule = rule_sets[set]; rule->name && count < MOST_NAMES; rule++) {
            size_t known = 0;
            while (known < count && strcmp(names[known], rule->name) != 0) known++;
            if (known == count) names[count++] = rule->name;
        }
    }
    return count;
}

size_t GEGetOptimizationList(const char **out_names, size_t capacity) {
    const char *names[MOST_NAMES];
    size_t count = list_names(names);
    for (size_t i = 0; out_names && i < MIN(count, capacity); i++) out_names[i] = names[i];
    return count;
}

void warn_of_unknown_switches(const Options *options) {
    for (const char *at = options->optimization_switch; at && *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
        const char *names[MOST_NAMES];
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ":"), at);
        NearNames near = {name};
        bool is_known = false;
        for (size_t i = 0, count = list_names(names); i < count; i++) {
            is_known |= !strcmp(names[i], name);
            near_names_offer(&near, names[i]);
        }
        if (is_known) continue;
        error_set("ge.optimizationSwitch: there is no optimisation named %s", name);
        near_names_report(&near);
        LOG(GE_LOG_WARNING, "%s", GEGetErrorMsg());
    }
}
