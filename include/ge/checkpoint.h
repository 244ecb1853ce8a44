#ifndef GE_CHECKPOINT_H
#define GE_CHECKPOINT_H

#include <ge/status.h>

#endif
