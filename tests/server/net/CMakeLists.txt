ferry_test(admission_test
  SOURCES accounts_test.cpp quotas_test.cpp settings_test.cpp tls_test.cpp tokens_test.cpp
  LIBRARIES ferry_admission)
