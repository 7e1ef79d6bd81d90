ferry_test(balancer_test SOURCES balancer_test.cpp placement_test.cpp
           LIBRARIES ferry_cluster_simulation)

ferry_test(cluster_service_test LABEL cluster SOURCES service_test.cpp
           LIBRARIES ferry_cluster ferry_turnstile)
