# The guides in docs/ hold their own code. A plugin and its host must share one copy of the library.
if get_option('default_library') != 'static'
  sanitizer = get_option('b_sanitize') == 'none' ? [] : ['-fsanitize=' + get_option('b_sanitize')]
  foreach guide : ['write-an-operator', 'debug-a-graph']
    test(guide, find_program('run-guide'),
      args: [
        files('../../docs' / guide + '.md'),
        meson.project_build_root(),
        get_option('prefix') / get_option('bindir'),
        get_option('prefix') / get_option('libdir'),
        '/usr/share/libonnx-testdata/data/pytorch-converted/test_Conv2d/model.onnx',
        cc.cmd_array(),
        sanitizer,
      ],
      depends: [command, libminige, get_option('default_library') == 'both' ? libminige.get_static_lib() : []],
      suite: 'samples',
      timeout: 300,
    )
  endforeach
endif
