mrc_layer(base SOURCES check.cpp units.cpp USES fmt::fmt)
