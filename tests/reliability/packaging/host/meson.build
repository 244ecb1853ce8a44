project('host', 'c', default_options: ['c_std=c11'])
executable('host', 'xlog1py.c', dependencies: [dependency('minige'), meson.get_compiler('c').find_library('m')])
