"""Users' files and objects, read into documents."""
