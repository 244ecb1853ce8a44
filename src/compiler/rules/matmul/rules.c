#include "compiler/rule.h"

const Rule matmul_rules[] = {{0}};
