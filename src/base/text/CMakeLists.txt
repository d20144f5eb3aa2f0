# Results as text, whatever they are about: JSON, CSV, tables, and files that appear whole.
mrc_layer(format SOURCES csv_reader.cpp csv_writer.cpp json.cpp table.cpp whole_file.cpp words.cpp USES mrc_base)
target_link_libraries(mrc_format PRIVATE nlohmann_json::nlohmann_json)
