/* minige: GE graphs and operators on ordinary CPUs. This header includes the whole core API. */
#ifndef GE_GE_H
#define GE_GE_H

#include <ge/async.h>
#include <ge/checkpoint.h>
#include <ge/context.h>
#include <ge/debug.h>
#include <ge/graph.h>
#include <ge/log.h>
#include <ge/onnx.h>
#include <ge/op.h>
#include <ge/plugin.h>
#include <ge/session.h>
#include <ge/status.h>
#include <ge/tensor.h>
#include <ge/tensor_file.h>
#include <ge/train.h>

#endif
