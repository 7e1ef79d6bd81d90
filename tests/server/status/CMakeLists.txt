ferry_test(status_test LABEL status SOURCES http_port_test.cpp LIBRARIES ferry_status)
