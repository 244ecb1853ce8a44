test_programs += {
  'conv': files('operators.c', 'reference.c'),
  'conv_networks': files('networks.c', 'reference.c'),
}
benchmark_programs += {'conv': files('bench.c', 'peak.c')}
