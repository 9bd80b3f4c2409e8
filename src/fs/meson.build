fs_sources = files(
  'admission.c',
  'call.c',
  'direct.c',
  'fs.c',
  'guesses.c',
  'lookup.c',
  'loop.c',
  'maps.c',
  'mount.c',
  'nodes.c',
  'op_directories.c',
  'op_files.c',
  'op_names.c',
  'open_files.c',
  'signals.c',
)
fuse_api = declare_dependency(compile_args: '-DFUSE_USE_VERSION=35')
fs_needs = [tree_dep, fuse, fuse_api]
fs_dep = declare_dependency(
  link_with: static_library('fs', fs_sources, dependencies: fs_needs,
    include_directories: src_include),
  dependencies: fs_needs,
  include_directories: src_include)
