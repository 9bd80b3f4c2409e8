hipo_sources = files(
  'codec/codec.c',
  'codec/lz4_block.c',
  'error.c',
  'outline/input.c',
  'outline/outline.c',
  'outline/preamble.c',
  'outline/trailer.c',
  'record/composite.c',
  'record/convert.c',
  'record/copy.c',
  'record/directory.c',
  'record/gather.c',
  'record/header.c',
  'record/record.c',
  'record/split.c',
  'record/stream.c',
  'record/walk.c',
  'record/whole.c',
  'schema/collect.c',
  'schema/dictionary.c',
  'schema/schema.c',
)
hipo_needs = [glib, jansson, lz4, xxhash, zlib, zstd]
# The loops over a directory's sizes and over byte planes are vectorised only at -O3. Without
# implicit_include_directories: false, limits.h here would stand in for the system's.
hipo_options = get_option('optimization') == '2' ? ['optimization=3'] : []
hipo_dep = declare_dependency(
  link_with: static_library('hipo', hipo_sources, dependencies: hipo_needs,
    include_directories: src_include, implicit_include_directories: false,
    c_args: get_option('lz4_loop') ? ['-DOWN_LZ4_LOOP'] : [], override_options: hipo_options),
  dependencies: hipo_needs,
  include_directories: src_include)
