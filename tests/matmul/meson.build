test_programs = {
  'matmul': files('plain.c', 'test_matmul.c'),
  'einsum': files('plain.c', 'test_einsum.c'),
  'matmul_rules': files('plain.c', 'test_rules.c'),
  'transformer': files('plain.c', 'test_transformer.c'),
  'recurrent': files('plain.c', 'test_recurrent.c'),
}
benchmark_programs = {'matmul': files('bench_matmul.c')}
