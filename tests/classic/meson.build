foreach name : ['tensor_files', 'checkpoints', 'background', 'es', 'aipp']
  test_programs += {name: [files(name + '.c'), es_header]}
endforeach
benchmark_programs += {'classic': [files('bench.c'), es_header], 'training': files('bench_training.c')}

# A plugin and its host must share one copy of the library.
if get_option('default_library') != 'static'
  plugins = []
  plugin_paths = []
  foreach answer : ['1', '2', '-1']
    plugins += shared_module('answer' + answer, 'plugin_library.c', c_args: '-DANSWER=' + answer, dependencies: minige)
    plugin_paths += plugins[-1].full_path()
  endforeach
  test('plugins', executable('test_plugins', 'plugins.c', dependencies: harness),
    args: plugin_paths,
    depends: plugins,
    suite: 'classic',
  )
endif
