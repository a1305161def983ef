"""The torch modules that need no prompt. Importing one needs the `local` extra."""
