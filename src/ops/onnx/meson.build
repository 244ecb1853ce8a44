sources += files(
  'activation.c', 'arithmetic.c', 'families.c', 'fft.c', 'geometry.c', 'loss.c', 'quantize.c', 'scan.c', 'signal.c',
)
