mrc_layer(base SOURCES check.cpp USES fmt::fmt)
