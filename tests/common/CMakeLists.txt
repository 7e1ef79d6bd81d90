ferry_test(base_test SOURCES base/*.cpp LIBRARIES ferry_protocol)
ferry_test(wasm_test SOURCES wasm/*.cpp ir/*.cpp LIBRARIES ferry_ir)
ferry_test(protocol_test SOURCES protocol/*.cpp LIBRARIES ferry_protocol)
ferry_test(dwarf_test SOURCES dwarf/*.cpp LIBRARIES ferry_dwarf)
