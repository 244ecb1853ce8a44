sources += files('assemble.c', 'element.c', 'engine.c', 'engine_run.c', 'families.c', 'formula.c', 'gelu.c')
cold_sources += files('activation.c', 'arithmetic.c', 'logic.c', 'math.c')
