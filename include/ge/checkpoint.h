/* A session's variables in a safetensors file. */
#ifndef GE_CHECKPOINT_H
#define GE_CHECKPOINT_H

#include <ge/session.h>

GE_BEGIN_DECLS

/* Saves every variable that has been written, as of one moment. A crash or a full disk leaves the old file whole. */
GE_API GEStatus GESessionSaveVariables(GESession *session, const char *path);

/* Sets a variable for every tensor in the file, and leaves the others alone. A failure changes none. */
GE_API GEStatus GESessionRestoreVariables(GESession *session, const char *path);

GE_END_DECLS

#endif
