foreach name : ['building', 'sessions', 'compiling', 'hooks', 'variables', 'control_flow', 'random_graphs', 'random_writes']
  test_programs += {name: files(name + '.c', 'fixture.c')}
endforeach
benchmark_programs = {'latency': files('bench_latency.c')}
