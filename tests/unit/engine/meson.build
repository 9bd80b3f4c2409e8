# The files come from the Python writer, which needs the packages of tests/requirements.txt.
python = find_program('python3')
foreach name : ['datasets', 'tables']
  test('engine-' + name, python,
    args: [files('with_files.py'),
      executable('test_' + name, 'test_' + name + '.c', 'rig.c', dependencies: [cmocka, engine_dep])],
    env: {'PYTHONPATH': meson.project_source_root() / 'tests'},
    timeout: 120)
endforeach

test('engine-workers',
  executable('test_workers', 'test_workers.c', dependencies: [cmocka, engine_dep]))
