view_sources += files(
  'basket.c',
  'branches.c',
  'head.c',
  'layout.c',
  'out.c',
  'packed.c',
  'root.c',
  'streamers.c',
  'ttree.c',
)
