reduce_support = files('support.c')
foreach name : ['normalizations', 'reductions']
  test_programs += {name: files('test_' + name + '.c') + reduce_support}
endforeach
