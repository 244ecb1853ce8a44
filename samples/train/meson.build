train_sample = executable('train', 'network.c', 'train.c', dependencies: sample)
test('train', train_sample, suite: 'samples')
