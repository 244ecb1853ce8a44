sources += files(
  'activation.c', 'arithmetic.c', 'assemble.c', 'element.c', 'engine.c', 'families.c', 'formula.c', 'logic.c', 'math.c',
)
