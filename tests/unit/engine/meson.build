# These run a whole engine. Their files come from the Python writer, which needs the packages of
# tests/requirements.txt.
python = find_program('python3')
foreach name, folder : {'datasets': 'catalog', 'tables': 'dataset', 'failures': 'scan'}
  test('engine-' + name, python,
    args: [files('with_files.py'),
      executable('test_' + name, folder / 'test_' + name + '.c', 'rig.c',
        dependencies: [cmocka, engine_dep])],
    env: {'PYTHONPATH': meson.project_source_root() / 'tests'},
    timeout: 120)
endforeach

# These run one part alone.
fake = static_library('fake', 'fake.c', '../hipo/rig.c', dependencies: [cmocka, engine_dep])
foreach name, folder : {'readahead': 'scan', 'habits': 'fetch', 'plan': 'fetch',
    'scheduler': 'fetch', 'cache': 'memory', 'workers': 'core'}
  test('engine-' + name,
    executable('test_' + name, folder / 'test_' + name + '.c', link_with: fake,
      dependencies: [cmocka, engine_dep]),
    timeout: 120)
endforeach
