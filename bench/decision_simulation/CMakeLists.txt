ferry_program(ferry-simulate-decisions main.cpp INTERNAL USES ferry_offload ferry_traces)
