#include "compiler/rule.h"

const Rule conv_rules[] = {{0}};
