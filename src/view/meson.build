view_sources = files(
  'escape.c',
  'events.c',
  'format.c',
  'interest.c',
  'names.c',
  'raw.c',
  'steps.c',
  'values.c',
  'view.c',
)
subdir('hipo')
subdir('json')
subdir('parquet')
subdir('root')
subdir('text')
view_needs = [engine_dep, jansson]
view_dep = declare_dependency(
  link_with: static_library('view', view_sources, dependencies: view_needs,
    include_directories: src_include),
  dependencies: view_needs,
  include_directories: src_include)
