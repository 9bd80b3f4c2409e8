executable('floor', 'floor.c', dependencies: [glib, lz4, threads])

foreach name : ['locktime', 'oldkernel']
  shared_module(name, name + '.c',
    dependencies: [glib.partial_dependency(compile_args: true), cc.find_library('dl', required: false)],
    override_options: ['b_sanitize=none'])
endforeach
