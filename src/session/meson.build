sources += files('control.c', 'executor.c', 'loaded_graph.c', 'run.c', 'session.c', 'slots.c', 'variables.c')
cold_sources += files('lifecycle.c', 'plugins.c', 'queries.c')
