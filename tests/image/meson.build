foreach name : ['detection', 'pooling', 'resizing']
  test_programs += {name: files('test_' + name + '.c') + reduce_support}
endforeach
