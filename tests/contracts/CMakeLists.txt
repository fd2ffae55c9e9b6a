tenon_test(contracts SOURCES contracts_test.cpp USES tenon_contracts)
