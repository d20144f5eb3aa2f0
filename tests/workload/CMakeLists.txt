mrc_test(workload SOURCES flows_test.cpp USES mrc_workload)
