/* What the subcommands of `minige` share. */
#pragma once

#include <ge/ge.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { EXIT_MISMATCH = 1, EXIT_REFUSED = 2 };

/* Every flag of every subcommand. */
typedef enum {
    FLAG_INPUT,
    FLAG_OUTPUT_DIR,
    FLAG_EXPECT,
    FLAG_RTOL,
    FLAG_ATOL,
    FLAG_SECONDS,
    FLAG_PROFILE,
    FLAG_TRACE,
    FLAG_PLAN,
    FLAG_DOT,
    FLAG_EXAMPLES,
    FLAG_CASES,
    FLAG_SEED,
    FLAG_MARKDOWN,
    FLAG_THREADS,
    FLAG_PLUGIN,
    FLAG_OPTION,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT
} Flag;
#define TAKES(flag) (1u << FLAG_##flag)

typedef struct {
    char **items;
    size_t count;
} Words;

typedef struct {
    const char *operand;     /* NULL if there is none */
    Words flags[FLAG_COUNT]; /* the value of each use */
    GEOption *options;       /* from --option, and the flags that stand for one */
} Arguments;

typedef struct {
    const char *name, *summary;
    const char *operand; /* in brackets if it is optional */
    unsigned flags;      /* beyond those that all take */
    int (*run)(const Arguments *arguments);
} Command;

extern const Command run_command, bench_command, inspect_command, ops_command, check_op_command;

/* ---- arguments.c ---- */

/* Returns the command that was named, or NULL. */
const Command *parse_arguments(int argc, char **argv, const Command *const *commands, Arguments *out_arguments);
void free_arguments(Arguments *arguments);
void print_help(const Command *command, const Command *const *commands);

/* The last value of a flag, or NULL. */
const char *flag_text(const Arguments *arguments, Flag flag);

/* The same as a number that is not negative. */
double flag_number(const Arguments *arguments, Flag flag, double fallback);

/* The same as a whole number from `least` up; 0 if the flag is not given. */
uint32_t flag_whole_number(const Arguments *arguments, Flag flag, uint32_t least);

/* ---- report.c ---- */

/* Ends the program with EXIT_REFUSED. */
_Noreturn void refuse(const char *format, ...) GE_PRINTF(1);
void complain(const char *format, ...) GE_PRINTF(1);

/* These refuse, with the library's message, unless the call succeeded. */
void check(GEStatus status);
void *checked(void *object);

void *allocate(size_t count, size_t size); /* zeroed */

/* Prints text from a file so that it cannot steer a terminal. */
void print_text(const char *text, FILE *stream);

/* ---- model.c ---- */

enum { GRAPH_ID = 0 };

/* A model in a session, with a slot for each input and output. */
typedef struct {
    GESession *session;
    GEGraphPort *input_ports, *output_ports;
    GETensor **inputs, **outputs;
    size_t input_count, output_count;
} Model;

Model model_open(const Arguments *arguments);
void model_run(Model *model);
void model_close(Model *model);

/* Loads files given as [NAME=]FILE into the slots of `tensors`; those without a name fill the gaps in order. `kind`
 * is "input" or "output". */
void load_tensors(Words files, const char *kind, const GEGraphPort *ports, size_t port_count, GETensor **tensors);

/* Unknown dims are 1. Floats are seeded random numbers; integers are 1, which suits indices, masks and sizes best. */
GETensor *make_up_input(const GEGraphPort *port);

/* "input 0 'x': float32 [2,3]", without a newline. */
void print_port(const char *kind, size_t index, const char *name, const GETensorDesc *desc);
