mrc_test(encryption SOURCES cipher_test.cpp connection_test.cpp key_exchange_test.cpp on_the_wire_test.cpp
  USES mrc_api_cpp PkgConfig::gcrypt PkgConfig::sodium)
