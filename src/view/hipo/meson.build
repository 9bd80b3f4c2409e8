view_sources += files(
  'frame.c',
  'hipo.c',
  'preamble.c',
  'wire.c',
)
