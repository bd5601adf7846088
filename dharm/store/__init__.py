"""What dharm keeps on a disk or an object store."""
