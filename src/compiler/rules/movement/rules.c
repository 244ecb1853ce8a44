#include "compiler/rule.h"

const Rule movement_rules[] = {{0}};
