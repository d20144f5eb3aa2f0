target_sources(mrc_host PRIVATE choice.cpp key_agreement.cpp key_exchange.cpp keyring.cpp packet_cipher.cpp)
target_link_libraries(mrc_host PRIVATE PkgConfig::gcrypt)
