#ifndef GE_DEBUG_H
#define GE_DEBUG_H

#include <ge/status.h>

#endif
