movement_support = files('support.c')
foreach name : ['chains', 'garbage', 'indexing', 'operators']
  test_programs += {'movement_' + name: files('test_' + name + '.c') + movement_support}
endforeach
operator_bench = files('bench.c')
benchmark_programs += {'movement': files('bench_movement.c') + operator_bench}
