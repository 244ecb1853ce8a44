reduce_support = files('support.c')
foreach name : ['normalizations', 'reductions']
  test_programs += {name: files('test_' + name + '.c') + reduce_support}
endforeach
reduce_bench = files('bench.c')
benchmark_programs += {'reduce': files('bench_reduce.c') + reduce_bench}
