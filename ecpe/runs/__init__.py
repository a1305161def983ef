"""Running a method over many documents."""
