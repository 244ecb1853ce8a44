/* The flags, their parsing and their help. */
#include "command.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COMMON_FLAGS (TAKES(PLUGIN) | TAKES(OPTION) | TAKES(HELP) | TAKES(VERSION))

static const struct {
    const char *name, *value, *help;
} flags[FLAG_COUNT] = {
    [FLAG_INPUT] = {"input", "[NAME=]FILE", "feed an input from a .npy, .pb, .t or .bin file; may be repeated"},
    [FLAG_OUTPUT_DIR] = {"output-dir", "DIR", "write output i to DIR/output_<i>.npy instead of summarising it"},
    [FLAG_EXPECT] = {"expect", "[NAME=]FILE", "exit with 1 unless an output matches the file; may be repeated"},
    [FLAG_RTOL] = {"rtol", "R", "relative tolerance of --expect (default 1e-3)"},
    [FLAG_ATOL] = {"atol", "A", "absolute tolerance of --expect (default 1e-5)"},
    [FLAG_SECONDS] = {"seconds", "S", "how long to keep running (default 2)"},
    [FLAG_PROFILE] = {"profile", NULL, "also print the time, GFLOP/s and GB/s of each step"},
    [FLAG_TRACE] = {"trace", "FILE", "write a Chrome trace, with a lane for each thread"},
    [FLAG_PLAN] = {"plan", NULL, "list the steps, with their nodes, tiling keys, blocks and arena offsets"},
    [FLAG_DOT] = {"dot", "before|after", "write the graph for Graphviz, before or after optimisation"},
    [FLAG_EXAMPLES] = {"examples", "CALLS", "valid calls to vary, such as '[n,c], int32[k] in 0..n; axis=0'"},
    [FLAG_CASES] = {"cases", "N", "how many cases to run (default 400)"},
    [FLAG_SEED] = {"seed", "N", "choose other cases"},
    [FLAG_MARKDOWN] = {"markdown", NULL, "write the operator reference as Markdown"},
    [FLAG_THREADS] = {"threads", "N", "the number of threads (default: the CPUs that the process may use)"},
    [FLAG_PLUGIN] = {"plugin", "LIB", "load operators from a shared library, or from a folder of them"},
    [FLAG_OPTION] = {"option", "KEY=VALUE", "set an engine option, such as ge.inputShape=x:1,8; may be repeated"},
    [FLAG_HELP] = {"help", NULL, "show this help"},
    [FLAG_VERSION] = {"version", NULL, "show the version"},
};

static void read_flags(int argc, char **argv, Arguments *arguments) {
    enum { FIRST_CODE = 256 }; /* above the short flags */
    struct option known[FLAG_COUNT + 1] = {{0}};
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        known[flag] = (struct option){flags[flag].name, flags[flag].value ? required_argument : no_argument, NULL,
                                      FIRST_CODE + flag};
        arguments->flags[flag].items = allocate((size_t)argc, sizeof(char *));
    }
    for (int code; (code = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (code == '?') refuse("try 'minige --help'");
        Words *words = &arguments->flags[code == 'h' ? FLAG_HELP : code - FIRST_CODE];
        if (words->count < (size_t)argc) words->items[words->count++] = optarg;
    }
}

static GEOption *collect_options(const Arguments *arguments) {
    Words given = arguments->flags[FLAG_OPTION];
    GEOption *options = allocate(given.count + FLAG_COUNT, sizeof *options); /* some flags stand for one too */
    for (size_t i = 0; i < given.count; i++) {
        char *equals = strchr(given.items[i], '=');
        if (!equals) refuse("--option takes KEY=VALUE, got '%s'", given.items[i]);
        *equals = '\0';
        options[i] = (GEOption){given.items[i], equals + 1};
    }
    GEOption *next = options + given.count;
    const char *threads = flag_text(arguments, FLAG_THREADS), *plugin = flag_text(arguments, FLAG_PLUGIN);
    if (threads) *next++ = (GEOption){"minige.threads", threads};
    if (arguments->flags[FLAG_PLUGIN].count > 1) refuse("--plugin can be given once; a folder may hold several");
    if (plugin && access(plugin, R_OK) != 0) refuse("cannot load the plugin '%s': %s", plugin, strerror(errno));
    if (plugin) *next++ = (GEOption){"ge.opsProtoLibPath", plugin};
    if (arguments->flags[FLAG_PROFILE].count || arguments->flags[FLAG_TRACE].count)
        *next = (GEOption){"ge.exec.profilingMode", "1"};
    return options;
}

const Command *parse_arguments(int argc, char **argv, const Command *const *commands, Arguments *out_arguments) {
    read_flags(argc, argv, out_arguments);
    out_arguments->options = collect_options(out_arguments);
    if (optind >= argc) return NULL;
    while (*commands && strcmp((*commands)->name, argv[optind]) != 0) commands++;
    const Command *command = *commands;
    if (!command) refuse("'%s' is not a command; try 'minige --help'", argv[optind]);
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        if (out_arguments->flags[flag].count && !((command->flags | COMMON_FLAGS) >> flag & 1))
            refuse("%s does not take --%s", command->name, flags[flag].name);
    if (optind + 2 < argc) refuse("unexpected argument '%s'; try 'minige %s --help'", argv[optind + 2], command->name);
    out_arguments->operand = argv[optind + 1];
    return command;
}

void free_arguments(Arguments *arguments) {
    for (int flag = 0; flag < FLAG_COUNT; flag++) free(arguments->flags[flag].items);
    free(arguments->options);
}

const char *flag_text(const Arguments *arguments, Flag flag) {
    Words words = arguments->flags[flag];
    return words.count ? words.items[words.count - 1] : NULL;
}

double flag_number(const Arguments *arguments, Flag flag, double fallback) {
    const char *text = flag_text(arguments, flag);
    if (!text) return fallback;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number) || number < 0)
        refuse("--%s takes a number that is not negative, got '%s'", flags[flag].name, text);
    return number;
}

uint32_t flag_whole_number(const Arguments *arguments, Flag flag, uint32_t least) {
    const char *text = flag_text(arguments, flag);
    if (!text) return 0;
    double number = flag_number(arguments, flag, 0);
    if (number < least || number > UINT32_MAX || number != floor(number))
        refuse("--%s takes a whole number from %u to %u, got '%s'", flags[flag].name, least, UINT32_MAX, text);
    return (uint32_t)number;
}

static void print_row(const char *prefix, const char *name, const char *value, const char *help) {
    enum { COLUMN = 24 };
    int width = printf("  %s%s %s", prefix, name, value ? value : "");
    printf("%*s %s\n", width < COLUMN ? COLUMN - width : 0, "", help);
}

void print_help(const Command *command, const Command *const *commands) {
    if (command) {
        printf("Usage: minige %s %s [FLAG]...\n%s\n", command->name, command->operand, command->summary);
    } else {
        printf(
            "Usage: minige COMMAND [FLAG]...\nRuns ONNX models on the CPU.\n\nCommands (each has its own --help):\n");
        for (; *commands; commands++) print_row("", (*commands)->name, (*commands)->operand, (*commands)->summary);
    }
    printf("\nFlags:\n");
    for (int flag = 0; flag < FLAG_COUNT; flag++)
        if (((command ? command->flags : 0) | COMMON_FLAGS) >> flag & 1)
            print_row("--", flags[flag].name, flags[flag].value, flags[flag].help);
    printf(
        "\nExit status: 0 for success, 1 if a check does not hold, 2 for input that it cannot take or a failed run.\n");
}
