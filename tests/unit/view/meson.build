foreach name : ['cell', 'names', 'steps']
  test('view-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: [view_dep, cmocka]),
    suite: 'view', timeout: 180)
endforeach
