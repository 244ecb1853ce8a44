sources += files(
  'compress.c',
  'concat.c',
  'copy.c',
  'gather.c',
  'layout.c',
  'pad.c',
  'positions.c',
  'scatter.c',
  'sequence.c',
  'unique.c',
)
cold_sources += files(
  'col2im.c',
  'families.c',
  'generate.c',
  'regroup.c',
  'reorder.c',
  'shape.c',
  'slice.c',
  'split.c',
  'trans_data.c',
)
