mrc_test(plane_report SOURCES plane_report_test.cpp USES mrc_tools_common)
