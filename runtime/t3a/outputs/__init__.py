"""What a results folder is handed on as. Each output is built from the store, with corrections applied."""
