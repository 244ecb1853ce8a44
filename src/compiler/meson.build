sources += files(
  'arena_layout.c', 'fuse.c', 'hazards.c', 'liveness.c', 'lower.c', 'order.c', 'plan.c', 'program.c', 'rewrite.c',
  'schedule.c', 'segments.c', 'taps.c', 'versions.c',
)

foreach family : ['conv', 'matmul', 'movement', 'reduce']
  subdir('rules' / family)
endforeach
