sources += files('control.c', 'executor.c', 'loaded_graph.c', 'plugins.c', 'queries.c', 'run.c', 'session.c', 'slots.c', 'variables.c')
