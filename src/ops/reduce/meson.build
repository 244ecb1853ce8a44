sources += files(
  'fold_step.c',
  'row_plan.c',
  'scan.c',
  'top_k.c',
)
cold_sources += files(
  'arg_extreme.c',
  'axes.c',
  'channel_norm.c',
  'dynamic_quant.c',
  'families.c',
  'layer_norm.c',
  'normalize.c',
  'reduce.c',
  'reduction.c',
  'softmax.c',
)
