kernel_sources += files(
  'resample.c',
  'search.c',
)
