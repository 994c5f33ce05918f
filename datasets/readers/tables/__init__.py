"""Reading delimited text and Parquet files, for the readers whose graphs come as tables."""
