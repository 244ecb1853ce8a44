sources += files('attr.c', 'dtype.c', 'graph.c', 'operator.c', 'shape.c', 'tensor.c', 'registry.c')
cold_sources += files('interface.c', 'operator_attrs.c', 'prototype.c')
