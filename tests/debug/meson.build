fixture = files('../engine/fixture.c', 'support.c')
test_programs += {'dumps': [files('dumps.c'), fixture], 'check_faults': files('check_faults.c')}
test('reports', executable('test_reports', 'reports.c', fixture, dependencies: [harness, dependency('libcjson')]),
  suite: 'debug',
)

# In parts, which run side by side.
check_builtins = executable('test_check_builtins', 'check_builtins.c', dependencies: harness)
foreach part : ['0', '1', '2', '3']
  test('check_builtins_' + part, check_builtins,
    args: [part, '4', files('../../samples/classic/aipp.cfg')],
    suite: 'debug',
    timeout: 600,
  )
endforeach

test('switch_names', find_program('switch-names'), args: meson.project_source_root(), suite: 'debug')
