ferry_library(ferry_native_instance native_instance.cpp
  USES ferry_runner ferry_test_support ferry_translator)
ferry_test(translator_test SOURCES *.cpp
  LIBRARIES ferry_native_code ferry_native_instance ferry_runtime ferry_spec_script)
