"""One reader for each dataset format. `datasets.reader.read_dataset` chooses among them."""
