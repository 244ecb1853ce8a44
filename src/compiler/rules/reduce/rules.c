#include "compiler/rule.h"

const Rule reduce_rules[] = {{0}};
