sources += files('arithmetic.c', 'families.c', 'fft.c', 'roi_align.c')
cold_sources += files('activation.c', 'loss.c', 'quantize.c', 'sampling.c', 'scan.c', 'signal.c')
