#ifndef GE_TENSOR_FILE_H
#define GE_TENSOR_FILE_H

#include <ge/status.h>

#endif
