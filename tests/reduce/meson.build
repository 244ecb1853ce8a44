reduce_support = movement_support + files('support.c')
foreach name : ['normalizations', 'reductions']
  test_programs += {name: files('test_' + name + '.c') + reduce_support}
endforeach
benchmark_programs += {'reduce': files('bench_reduce.c') + operator_bench}
