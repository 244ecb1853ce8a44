sources += files(
  'attr.c', 'dtype.c', 'graph.c', 'operator.c', 'operator_attrs.c', 'prototype.c', 'registry.c', 'shape.c', 'tensor.c',
)
