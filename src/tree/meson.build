tree_sources = files(
  'caller.c',
  'datasets.c',
  'faults.c',
  'folders.c',
  'hints.c',
  'history.c',
  'journal.c',
  'memo.c',
  'only.c',
  'parts.c',
  'path.c',
  'selections.c',
  'tree.c',
  'unlisted.c',
  'words.c',
)
tree_dep = declare_dependency(
  link_with: static_library('tree', tree_sources, dependencies: view_dep,
    include_directories: src_include),
  dependencies: view_dep,
  include_directories: src_include)
