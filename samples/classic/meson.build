foreach name : ['training', 'conv_chain', 'es', 'device', 'files', 'aipp']
  test(name, executable(name, name + '.c', es_header, dependencies: sample),
    args: name == 'aipp' ? files('aipp.cfg') : [],
    workdir: meson.current_build_dir(),
    suite: 'samples',
  )
endforeach

# A plugin and its host must share one copy of the library.
if get_option('default_library') != 'static'
  plugin_host = executable('plugin_host', 'plugin/host.c', dependencies: sample)
  test('plugin', find_program('plugin/test.sh'),
    args: [meson.project_build_root(), get_option('prefix') / get_option('libdir'), plugin_host, cc.cmd_array()],
    depends: [command, libminige, get_option('default_library') == 'both' ? libminige.get_static_lib() : []],
    suite: 'samples',
    timeout: 120,
  )
endif
