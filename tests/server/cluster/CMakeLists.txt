ferry_test(balancer_test SOURCES balancer_test.cpp placement_test.cpp
           LIBRARIES ferry_cluster_simulation)

ferry_test(cluster_service_test LABEL cluster SOURCES service_test.cpp
           LIBRARIES ferry_cluster ferry_turnstile)

ferry_test(cluster_test LABEL end_to_end SOURCES end_to_end_test.cpp LIBRARIES ferry_test_harness)
