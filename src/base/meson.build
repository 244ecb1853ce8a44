sources += files('error.c', 'file.c', 'log.c', 'memory.c', 'options.c', 'platform.c', 'pool.c')
