mrc_layer(doctor SOURCES doctor.cpp USES mrc_lab)
