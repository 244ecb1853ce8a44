sources += files(
  'activation.c', 'arithmetic.c', 'families.c', 'fft.c', 'loss.c', 'quantize.c', 'roi_align.c', 'sampling.c',
  'scan.c', 'signal.c',
)
