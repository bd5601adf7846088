"""What dharm needs of the operating system: private files, signals and temporary space."""
