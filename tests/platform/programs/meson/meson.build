# An ordinary Meson project, with probes and both kinds of library.
project('probe', 'c')
cc = meson.get_compiler('c')
foreach name : ['strdup', 'fork', 'no_such_function']
  message(name, cc.has_function(name))
endforeach
part = both_libraries('part', 'part.c', version: '1.0.0')
executable('app', 'main.c', link_with: part, dependencies: [cc.find_library('m'), dependency('openmp'), dependency('threads')])
