/* Status codes, error messages and options. */
#ifndef GE_STATUS_H
#define GE_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GE_API __attribute__((visibility("default")))
#define GE_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#ifdef __cplusplus
#define GE_BEGIN_DECLS extern "C" {
#define GE_END_DECLS }
#else
#define GE_BEGIN_DECLS
#define GE_END_DECLS
#endif

GE_BEGIN_DECLS

/* The numbers are GE's. */
typedef uint32_t GEStatus;
#define GE_SUCCESS 0u
#define GE_FAILED 0xFFFFFFFFu
#define GE_GRAPH_SUCCESS GE_SUCCESS
#define GE_GRAPH_FAILED GE_FAILED
#define GE_GRAPH_PARAM_OUT_OF_RANGE 50331644u
#define GE_GRAPH_INVALID_IR_DEF 50331646u
#define GE_GRAPH_NODE_NEED_REPASS 50331647u
#define GE_GRAPH_NODE_WITHOUT_CONST_INPUT 50331648u
#define GE_GRAPH_PARAM_INVALID 50331649u
#define GE_MEMALLOC_FAILED 1343225856u
#define GE_PARAM_INVALID 1343225857u
#define GE_INTERNAL_ERROR 1343225860u
#define GE_END_OF_SEQUENCE 1343225863u
#define GE_UNSUPPORTED 1343225956u
#define GE_OUT_OF_MEMORY 1343225957u
#define GE_CLI_GE_ALREADY_INITIALIZED 1343229962u
#define GE_CLI_GE_NOT_INITIALIZED 1343229963u
#define GE_SESS_ALREADY_RUNNING 1343238145u
#define GE_SESS_GRAPH_NOT_EXIST 1343238146u
#define GE_SESS_GRAPH_ALREADY_EXIST 1343238147u
#define GE_SESSION_NOT_EXIST 1343238149u
#define GE_GRAPH_INIT_FAILED 1343242240u
#define GE_GRAPH_ALREADY_RUNNING 1343242241u
#define GE_GRAPH_GRAPH_NOT_EXIST 1343242242u
#define GE_GRAPH_GRAPH_ALREADY_EXIST 1343242243u
#define GE_GRAPH_INFERSHAPE_FAILED 1343242270u
#define GE_GRAPH_NOT_BUILT 1343242295u
#define GE_GRAPH_NOT_CHANGED 1343242304u

/* A list of options ends with {0}; NULL is an empty list. */
typedef struct {
    const char *key, *value;
} GEOption;

/* This thread's last failure, valid until its next one. Never NULL. */
GE_API const char *GEGetErrorMsg(void);

/* The library's version, such as "0.1.0". */
GE_API const char *GEGetVersion(void);

GE_END_DECLS

#endif
