kernel_sources += files(
  'corners.c',
  'resample.c',
  'search.c',
)
