project('hipofs', 'c',
  version: '0.3.1',
  meson_version: '>= 0.63',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
  '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68',
  '-DG_LOG_DOMAIN="hipofs"',
  '-DHIPOFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wvla', '-Wformat-security', '-Wmissing-prototypes', '-Wstrict-prototypes',
    '-Wno-missing-field-initializers'),
  language: 'c')

# Skylake and Cascade Lake are slow at jumps that touch a 32-byte boundary. Without padding, the
# speed of inflating depends on where its loop happens to lie.
add_project_arguments(
  cc.get_supported_arguments('-Wa,-mbranches-within-32B-boundaries'),
  language: 'c')

if host_machine.endian() != 'little'
  error('hipofs needs a little-endian machine')
endif

fuse = dependency('fuse3', version: '>= 3.10', include_type: 'system')
glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
jansson = dependency('jansson')
lz4 = dependency('liblz4')
threads = dependency('threads')
xxhash = dependency('libxxhash', version: '>= 0.8')
# Where the library can choose AVX2 as it runs, checksums take half the time.
if cc.has_function('XXH3_64bits_withSeed_dispatch', dependencies: xxhash,
    prefix: '#include <xxh_x86dispatch.h>')
  xxhash = declare_dependency(dependencies: xxhash, compile_args: '-DHAS_XXH_DISPATCH')
endif
zlib = dependency('zlib')
zstd = dependency('libzstd')
curl = dependency('libcurl', required: get_option('remote'))

if get_option('b_sanitize') == 'thread'
  subdir('tests/tsan')
endif

subdir('src')
subdir('mount-helpers')
subdir('docs')
subdir('tests')
