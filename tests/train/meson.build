test_programs = {
  'train_rules': files('differences.c', 'rules.c'),
}
benchmark_programs = {'train_step': files('bench_step.c')}
