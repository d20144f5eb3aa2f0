mrc_layer(mapper
  SOURCES denylist.cpp evidence.cpp explanation.cpp findings.cpp inquiry.cpp loops.cpp mapper.cpp parts.cpp probe.cpp
  USES mrc_fabric mrc_format)
