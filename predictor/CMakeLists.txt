add_library(ferry_referee STATIC referee.cpp)
