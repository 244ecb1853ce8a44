kernel_levels = {'baseline': ['-DVECTOR_BYTES=16']}
small_level = ''
if get_option('emulate_levels')
  arguments += ['-DHAVE_KERNEL_LEVELS', '-DEMULATE_KERNEL_LEVELS']
  kernel_levels += {'avx2': ['-DVECTOR_BYTES=32'], 'avx512': ['-DVECTOR_BYTES=64']}
elif host_machine.cpu_family() == 'x86_64'
  arguments += '-DHAVE_KERNEL_LEVELS'
  # Few x86 CPUs lack AVX2, so their kernels give up some speed for room.
  small_level = 'baseline'
  kernel_levels += {
    'avx2': ['-DVECTOR_BYTES=32', '-march=x86-64-v3'],
    'avx512': ['-DVECTOR_BYTES=64', '-march=x86-64-v4', '-mprefer-vector-width=512'],
  }
endif

if host_machine.cpu_family() == 'x86_64'
  dependencies += cc.find_library('mvec')
endif

foreach family : ['elementwise', 'movement', 'reduce', 'image', 'matmul', 'conv', 'aipp']
  subdir(family)
endforeach
