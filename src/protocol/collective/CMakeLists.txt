mrc_layer(collective SOURCES halving.cpp runner.cpp schedule.cpp USES mrc_base)
