ferry_test(offload_test SOURCES decision_test.cpp journal_test.cpp load_test.cpp patch_test.cpp
                                gatekeeper_test.cpp itinerary_test.cpp
           LIBRARIES ferry_offload)
