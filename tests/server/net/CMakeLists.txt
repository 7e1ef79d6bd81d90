ferry_test(admission_test
  SOURCES quotas_test.cpp roster_test.cpp settings_test.cpp tls_test.cpp tokens_test.cpp
  LIBRARIES ferry_admission)
