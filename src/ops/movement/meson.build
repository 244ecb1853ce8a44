sources += files(
  'compress.c',
  'concat.c',
  'copy.c',
  'gather.c',
  'generate.c',
  'layout.c',
  'pad.c',
  'positions.c',
  'scatter.c',
  'unique.c',
)
cold_sources += files(
  'arguments.c',
  'families.c',
  'regroup.c',
  'reorder.c',
  'shape.c',
  'slice.c',
)
