#ifndef GE_ASYNC_H
#define GE_ASYNC_H

#include <ge/status.h>

#endif
