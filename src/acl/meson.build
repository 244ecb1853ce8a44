cold_sources += files('acl.c', 'async.c', 'queue.c')
