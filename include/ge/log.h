/* The log. Lines go to stderr unless a callback takes them. */
#ifndef GE_LOG_H
#define GE_LOG_H

#include <ge/status.h>

GE_BEGIN_DECLS

typedef enum { GE_LOG_DEBUG, GE_LOG_INFO, GE_LOG_WARNING, GE_LOG_ERROR, GE_LOG_NONE } GELogLevel;

/* Receives one line without its newline, on the thread that logged it. Calls never overlap. */
typedef void (*GELogCallback)(GELogLevel level, const char *message, void *user);

/* Overrides ASCEND_GLOBAL_LOG_LEVEL. The default is GE_LOG_WARNING. */
GE_API void GESetLogLevel(GELogLevel level);
GE_API GELogLevel GEGetLogLevel(void);

/* NULL restores stderr. */
GE_API void GESetLogCallback(GELogCallback callback, void *user);

GE_END_DECLS

#endif
