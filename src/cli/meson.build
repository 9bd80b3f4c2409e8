cli_sources = files(
  'arguments.c',
  'batch.c',
  'copy/cat.c',
  'copy/context.c',
  'copy/copy.c',
  'copy/export.c',
  'copy/groups.c',
  'copy/matches.c',
  'copy/outputs.c',
  'copy/skim.c',
  'copy/transfers.c',
  'copy/walk.c',
  'launch.c',
  'log.c',
  'mountpoint.c',
  'options.c',
  'paths.c',
  'process.c',
  'progress.c',
  'resources.c',
  'server.c',
  'status.c',
  'user.c',
)
cli_dep = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: fs_dep,
    include_directories: src_include),
  dependencies: fs_dep,
  include_directories: src_include)

hipofs = executable('hipofs', '../main.c', dependencies: cli_dep, install: true)
