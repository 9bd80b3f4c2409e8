view_sources += files(
  'frame.c',
  'hipo.c',
  'preamble.c',
  'skim.c',
  'wire.c',
)
