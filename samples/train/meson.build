train_sample = executable('train', 'network.c', 'train.c', dependencies: sample)
train_test = find_program('test.sh')
test('train', train_sample, suite: 'samples', timeout: 300)
test('train_resumes', train_test, args: [train_sample, close_checkpoints], suite: 'samples', timeout: 300)
if has_launcher
  test('train_on_three_ranks', train_test, args: [train_sample, close_checkpoints, launch.full_path()], kwargs: with_mpi)
endif
