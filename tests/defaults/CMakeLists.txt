# Each topic's file adds the tests of what must hold under default settings.
file(GLOB topics CONFIGURE_DEPENDS *.cmake)
foreach(topic ${topics})
  include(${topic})
endforeach()
