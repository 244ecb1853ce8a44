foreach name : ['detection', 'pooling', 'resizing']
  test_programs += {name: files('test_' + name + '.c') + reduce_support}
endforeach
benchmark_programs += {'image': files('bench_image.c') + operator_bench}
