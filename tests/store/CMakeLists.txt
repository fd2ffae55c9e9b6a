tenon_test(store SOURCES cache_folder_test.cpp USES tenon_store)
