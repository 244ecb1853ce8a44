sources += files('constant.c', 'constant_cache.c', 'context.c', 'expand.c', 'fingerprint.c', 'infer.c', 'launch.c', 'node.c')
