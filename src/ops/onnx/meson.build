sources += files('fft.c', 'roi_align.c')
cold_sources += files(
  'activation.c', 'arithmetic.c', 'deform_conv.c', 'families.c', 'formula.c', 'loss.c', 'quantize.c', 'random.c',
  'sampling.c', 'scan.c', 'signal.c',
)
