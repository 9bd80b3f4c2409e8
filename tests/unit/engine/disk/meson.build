# The wraps let a test choose what the filesystems seem to be.
foreach name : ['entries', 'faults', 'location', 'space']
  test('disk-' + name,
    executable('test_disk_' + name, 'test_' + name + '.c', 'rig.c',
      link_args: ['-Wl,--wrap=statfs64,--wrap=openat64'],
      dependencies: [cmocka, engine_dep]),
    env: {'STORED_SEGMENTS': meson.current_source_dir() / 'v1'},
    timeout: 120)
endforeach
