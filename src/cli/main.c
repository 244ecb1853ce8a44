/* The `minige` command. It uses the public API alone. */
#include "command.h"

#include <errno.h>
#include <string.h>

static const Command *const commands[] = {&run_command, &bench_command,    &inspect_command,
                                          &ops_command, &check_op_command, NULL};

static int dispatch(const Command *command, const Arguments *arguments) {
    if (arguments->flags[FLAG_VERSION].count) return printf("minige %s\n", GEGetVersion()), 0;
    if (arguments->flags[FLAG_HELP].count) return print_help(command, commands), 0;
    if (!command) refuse("no command was given; try 'minige --help'");
    if (!arguments->operand && command->operand[0] != '[')
        refuse("%s needs a %s; try 'minige %s --help'", command->name, command->operand, command->name);
    return command->run(arguments);
}

int main(int argc, char **argv) {
    static Arguments arguments;
    int status = dispatch(parse_arguments(argc, argv, commands, &arguments), &arguments);
    free_arguments(&arguments);
    if (fflush(stdout) || ferror(stdout)) refuse("cannot write the output: %s", strerror(errno));
    return status;
}
