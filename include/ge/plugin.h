/* Operator plugins: shared libraries that GEInitialize loads from the colon-separated files and folders in
 * ge.opsProtoLibPath, ge.soLoadPath and the environment variable ASCEND_CUSTOM_OPP_PATH. */
#ifndef GE_PLUGIN_H
#define GE_PLUGIN_H

#include <ge/context.h>

GE_BEGIN_DECLS

/* A plugin defines this, and calls GERegisterOp from it. A failure fails GEInitialize; after a success it is not called
 * again in this process. It must not use sessions or the engine's lifecycle. */
GE_API GEStatus GEPluginInitialize(void);

GE_END_DECLS

#endif
