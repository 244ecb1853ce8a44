#ifndef GE_TRAIN_H
#define GE_TRAIN_H

#include <ge/status.h>

#endif
