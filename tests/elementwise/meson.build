test_programs = {'formulas': files('formulas.c'), 'broadcasting': files('broadcasting.c'), 'accuracy': files('accuracy.c')}
benchmark_programs = {'fused': files('bench_fused.c'), 'elementwise': files('bench_elementwise.c')}
