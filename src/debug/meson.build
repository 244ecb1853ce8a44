cold_sources += files(
  'dot.c', 'dump.c', 'listing.c', 'observer.c', 'profile.c', 'report.c', 'switches.c', 'tables.c', 'text.c', 'values.c',
)
cold_sources += files(
  'check/builtin_examples.c', 'check/case.c', 'check/check.c', 'check/example.c', 'check/guard.c', 'check/step.c',
  'check/trial.c',
)
