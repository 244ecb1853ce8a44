test_programs = {
  'train_rules': files('differences.c', 'rules.c'),
  'train_graphs': files('differences.c', 'graphs.c'),
  'killed_save': files('killed_save.c'),
  'train_operators': files('operators.c'),
}
benchmark_programs = {'train_step': files('bench_step.c')}

close_checkpoints = executable('close', 'close.c', dependencies: timing)
ranks = executable('test_ranks', 'ranks.c', dependencies: harness)
test('one_rank', ranks, suite: 'train')

has_launcher = mpi.found() and find_program('mpirun', required: false).found()
if has_launcher
  launch = find_program('launch')
  lose_a_rank = find_program('lose-a-rank')
  own_mpi = executable('test_ranks_own_mpi', 'ranks.c', c_args: '-DOWNS_MPI', dependencies: [harness, mpi])
  # Open MPI keeps memory until the process ends.
  with_mpi = {'suite': 'mpi', 'depends': mpi_module, 'timeout': 400, 'env': {'LSAN_OPTIONS': 'detect_leaks=0'}}
  test('three_ranks', launch, args: ranks, kwargs: with_mpi)
  test('own_mpi', launch, args: own_mpi, kwargs: with_mpi)
  test('rank_exits', lose_a_rank, args: [ranks, 'exit', 'rank 2 has left the job'], kwargs: with_mpi)
  test('rank_finalizes', lose_a_rank, args: [own_mpi, 'exit', 'rank 2 has left the job'], kwargs: with_mpi)
  test('rank_is_killed', lose_a_rank, args: [ranks, 'kill', 'signal 9'], kwargs: with_mpi)
endif
