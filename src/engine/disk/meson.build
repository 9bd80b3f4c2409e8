engine_sources += files(
  'descriptors.c',
  'directory.c',
  'disk.c',
  'draft.c',
  'entry.c',
  'habits.c',
  'listings.c',
  'location.c',
  'segment.c',
  'single.c',
  'space.c',
  'writer.c',
)
