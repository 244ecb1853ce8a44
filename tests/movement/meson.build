foreach name : ['chains', 'garbage', 'indexing', 'operators']
  test_programs += {'movement_' + name: files('test_' + name + '.c', 'support.c')}
endforeach
benchmark_programs += {'movement': files('bench_movement.c')}
