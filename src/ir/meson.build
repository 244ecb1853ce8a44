sources += files('constant.c', 'context.c', 'expand.c', 'fingerprint.c', 'infer.c', 'launch.c', 'node.c')
